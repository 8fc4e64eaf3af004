name: shop
subjectKind: mcp-tool
mcp: {name: shop, command: python3, args: ["{{root}}/server.py"]}
judge: {retries: 0, concurrency: 1}
defaults:
  tools: [get_order]
