name: checks
mcp: {name: shop, mock: {get_order: {result: delivered}}}
