"""Model access for the judge, the built-in agent, the simulated user, the agent CLIs and the reviewer.

pydantic-ai is imported only when a model is created.
"""
