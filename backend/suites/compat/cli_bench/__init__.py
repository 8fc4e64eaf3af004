"""cli-bench's config and task format."""
