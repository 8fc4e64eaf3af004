"""Record a trial's MCP traffic in a cassette, and replay it."""
