"""Child processes: running them, killing their descendants, and cleaning up after a crash."""
