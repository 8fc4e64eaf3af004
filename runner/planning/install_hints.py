"""Installation commands for the programs that the built-in agents and the shipped suites need."""

INSTALL_COMMANDS = {
    "claude": "npm install -g @anthropic-ai/claude-code",
    "codex": "npm install -g @openai/codex",
    "gemini": "npm install -g @google/gemini-cli",
    "opencode": "npm install -g opencode-ai",
    "actors-mcp-server": "npm install -g @apify/actors-mcp-server",
    "mcp-server-filesystem": "npm install -g @modelcontextprotocol/server-filesystem",
}


def get_install_hint(program: str) -> str:
    """Return the command that installs `program`, or a generic hint if it is unknown."""
    return INSTALL_COMMANDS.get(program, "install it")
