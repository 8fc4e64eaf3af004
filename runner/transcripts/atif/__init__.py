"""The Agent Trajectory Interchange Format (ATIF), which Harbor defines."""
