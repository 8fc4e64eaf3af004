"""The review policy, `.probe.json`: its schema, its defaults and its loader."""
