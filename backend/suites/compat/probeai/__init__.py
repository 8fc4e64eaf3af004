"""ProbeAI's scenario format."""
