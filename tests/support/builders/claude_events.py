"""Builders of Claude Code events, for fake agents."""

import json

INIT_EVENT = {"type": "system", "subtype": "init", "session_id": "s", "mcp_servers": []}


def build_call_events(number, name="Bash", tool_input=None, output="ok", is_error=False, model="m", tokens=10):
    """Return the two events of one tool call. `number` makes its ids unique, and `tokens` is the input count."""
    tool_use = {"type": "tool_use", "id": f"t{number}", "name": name, "input": tool_input or {"command": "true"}}
    message = {"id": f"m{number}", "model": model, "content": [tool_use], "usage": {"input_tokens": tokens}}
    result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": output, "is_error": is_error}
    return [{"type": "assistant", "message": message}, {"type": "user", "message": {"content": [result]}}]


def build_result_event(answer="done", **fields):
    """Return a successful final event with `answer`. `fields` override its keys."""
    usage = {"input_tokens": 100, "output_tokens": 20}
    return {"type": "result", "subtype": "success", "result": answer, "usage": usage, "total_cost_usd": 0.01, **fields}


RATE_LIMITED_EVENT = build_result_event("API Error: 429", is_error=True, api_error_status=429)


def to_json_lines(*events):
    """Serialize `events` as JSON Lines."""
    return "".join(json.dumps(event) + "\n" for event in events)


def build_replay_command(project, *events, then="", name="stream.jsonl"):
    """Write `events` to the file `name` in `project`. Return a shell command that prints it and then runs `then`."""
    (project.root / name).write_text(to_json_lines(*events))
    return f"cat {{{{root}}}}/{name}; {then}"
