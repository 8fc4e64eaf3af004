name: mcp-tools
subjectKind: mcp-tool
description: Can an agent pick and drive the tools of the reference MCP filesystem server, with no shell to fall back on?
mcp: {name: filesystem, command: mcp-server-filesystem, args: ["{{workdir}}"]}
fixtures: [{from: scenarios/mcp-tools/fixtures/office, to: .}]
skills:
  find:
    label: Found
    description: The prompt gives only the job. Any way of doing it passes; Found counts the intended tools.
    tools: ["*"]
    maxTurns: 30
  use:
    label: Works
    description: The prompt names the tool. The agent turns the request into its input.
    tools: ["*"]
defaults:
  checks:
    - {id: permitted, type: tool.permitted, min: 0}
