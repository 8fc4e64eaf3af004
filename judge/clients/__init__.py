"""The transports that reach a judge model: a provider's API, or the Claude Code CLI."""
