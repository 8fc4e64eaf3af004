"""Everything between an agent and a service: the MCP proxy, cassettes and the model relay."""
