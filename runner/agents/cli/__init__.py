"""Adapters for agent CLIs, which reach their model provider through the model relay."""
