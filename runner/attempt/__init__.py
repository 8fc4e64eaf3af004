"""One attempt at a trial: setup, the agent, evidence collection, cleanup and sealing."""
