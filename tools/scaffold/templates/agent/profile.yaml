name: "NAME"
description: What this suite tests.

agents:
  # A placeholder, so that the suite runs immediately. Put your own program here,
  # or pass --agent claude-code or --agent codex.
  - name: placeholder
    command: echo hello > greeting.txt; echo "I wrote greeting.txt."

# To test an MCP server, name it:
# mcp:
#   name: mine
#   command: my-mcp-server
#   env: {MY_TOKEN: "${MY_TOKEN}"}
