"""The Apify integration: its MCP server, evidence about Actor runs, and a fake server for rehearsals."""
