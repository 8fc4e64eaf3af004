"""Size limits on what is recorded from an agent."""

MAX_LINE_BYTES = 64 * 2**20
"""The maximum size of one JSON event or MCP message."""
MAX_STREAM_BYTES = 256 * 2**20
"""The maximum total size of an agent's events."""
MAX_TEXT_BYTES = 32 * 2**20
"""The maximum size of one answer or tool result."""
MAX_STEPS = 100_000
"""The maximum number of steps in a transcript."""
