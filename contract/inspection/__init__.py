"""Findings about MCP tool definitions: static rules, and what each agent CLI removes from them."""
