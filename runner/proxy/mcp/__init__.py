"""The MCP proxy, and its connections to the servers under test."""
