"""The built-in agent: a model in a tool loop."""
