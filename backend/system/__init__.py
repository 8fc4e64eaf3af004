"""Operating system helpers: files, locks, disk space, environment variables, URLs and git."""
