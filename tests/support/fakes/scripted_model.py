"""A fake model provider that follows a script. It serves the Anthropic, OpenAI Responses and Gemini APIs.

A script has one step for each response. A step is text, an instance of one of the classes below, or a function that
takes the message history as JSON text and returns one of those. The last step repeats indefinitely.
"""

import json
import secrets
from dataclasses import dataclass, field

from .http_service import HttpService, build_json_response

API_KEY = "made-up-provider-key-4f9a1c"
INPUT_TOKENS = 1100
CACHED_TOKENS = 1000
OUTPUT_TOKENS = 20
THINKING_TOKENS = 5  # Gemini reports this part of the output separately.


@dataclass
class McpCall:
    """A call of an MCP tool, named in the requesting agent's convention."""

    server: str
    tool: str
    input: dict = field(default_factory=dict)


@dataclass
class ShellCall:
    """A call of the requesting agent's shell tool."""

    command: str


@dataclass
class BuiltinCall:
    """A call of a tool by its exact name. A string `input` makes it a free-form tool, such as Codex's `exec`."""

    name: str
    input: dict | str
    namespace: str | None = None


@dataclass
class HttpError:
    """An error response."""

    status: int
    headers: dict = field(default_factory=dict)


class NoResponse:
    """The request gets no response until the server shuts down."""


class ScriptedModel(HttpService):
    """Selects the step by the number of model responses in the request, so concurrent trials are independent."""

    def __init__(self):
        self.scripts = {}

    def set_script(self, *steps, trigger=""):
        """Use `steps` for conversations whose user messages contain `trigger`. The last matching script is used."""
        self.scripts[trigger] = steps

    @property
    def env(self):
        """The variables that direct Anthropic and OpenAI clients to this server."""
        urls = {"ANTHROPIC_BASE_URL": self.url, "OPENAI_BASE_URL": f"{self.url}/v1"}
        return urls | {"ANTHROPIC_API_KEY": API_KEY, "OPENAI_API_KEY": API_KEY}

    @property
    def gemini_env(self):
        """The variables that direct Gemini clients to this server."""
        return {"GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_API_KEY": API_KEY}

    @property
    def model_requests(self):
        """The model requests, excluding the preflight's key check."""
        return [request for request in self.requests if request.method == "POST"]

    def respond(self, request):
        keys = (request.headers.get(name, "") for name in ("x-api-key", "x-goog-api-key", "authorization"))
        if API_KEY not in (key.removeprefix("Bearer ") for key in keys):
            return _build_error_response(HttpError(401))
        if request.method == "GET":
            return build_json_response({"data": []})
        history = _get_history(request.body)
        user_text = "\n".join(extract_user_texts(request.body))
        steps = next(steps for trigger, steps in reversed(self.scripts.items()) if trigger in user_text)
        step = steps[min(sum(map(_is_from_model, history)), len(steps) - 1)]
        step = step(json.dumps(history)) if callable(step) else step
        if isinstance(step, NoResponse):
            self.closing.wait()
            step = HttpError(500)
        if isinstance(step, HttpError):
            return _build_error_response(step)
        if request.headers.get("user-agent", "").startswith("opencode"):
            step = _as_opencode_call(step)
        if "contents" in request.body:
            return (
                200,
                {"content-type": "text/event-stream"},
                f"data: {json.dumps(_build_gemini_chunk(step))}\n\n".encode(),
            )
        build_events = _build_anthropic_events if "messages" in request.body else _build_openai_events
        events = build_events(step, request.body)
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return 200, {"content-type": "text/event-stream"}, stream.encode()


def _get_history(body):
    return body.get("messages") or body.get("contents") or body["input"]


def _is_from_model(item):
    return item.get("role") in ("assistant", "model") or item.get("type") in ("function_call", "custom_tool_call")


def extract_user_texts(body):
    """Return the messages in the request `body` from the user, or from a subagent's parent."""
    texts = []
    for item in _get_history(body):
        if item.get("role") == "user" or item.get("type") == "agent_message":
            content = item.get("parts") or item["content"]
            blocks = [{"text": content}] if isinstance(content, str) else content
            texts += filter(None, (block.get("text") or block.get("encrypted_content") for block in blocks))
    return texts


def extract_tool_names(body):
    """Return the names of the tools that the request `body` offers, without their namespaces."""
    offered = [*body.get("tools", ()), *(tool for item in _get_history(body) for tool in item.get("tools", ()))]
    groups = (tool.get("tools", tool.get("functionDeclarations", [tool])) for tool in offered)
    return {tool.get("name", tool.get("type")) for group in groups for tool in group}


def _build_error_response(error_step):
    error = {"type": "error", "error": {"type": "api_error", "message": f"scripted error {error_step.status}"}}
    return build_json_response(error, error_step.status, error_step.headers)


def _generate_id(prefix):
    return f"{prefix}_{secrets.token_hex(8)}"


def _build_anthropic_events(step, body):
    if isinstance(step, McpCall):
        step = BuiltinCall(f"mcp__{step.server}__{step.tool}", step.input)
    elif isinstance(step, ShellCall):
        step = BuiltinCall("Bash", {"command": step.command})
    if isinstance(step, str):
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": step}
    else:
        block = {"type": "tool_use", "id": _generate_id("toolu"), "name": step.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.input)}
    usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 1}
    message = {"id": _generate_id("msg"), "type": "message", "role": "assistant", "model": body["model"], "content": []}
    stop = {"stop_reason": "end_turn" if isinstance(step, str) else "tool_use"}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def _as_opencode_call(step):
    if isinstance(step, McpCall):
        return BuiltinCall(f"{step.server}_{step.tool}", step.input)
    return (
        BuiltinCall("bash", {"command": step.command, "description": "Run it"}) if isinstance(step, ShellCall) else step
    )


def _build_gemini_chunk(step):
    if isinstance(step, McpCall):
        step = BuiltinCall(f"mcp_{step.server}_{step.tool}", step.input)
    elif isinstance(step, ShellCall):
        step = BuiltinCall("run_shell_command", {"command": step.command})
    part = {"text": step} if isinstance(step, str) else {"functionCall": {"name": step.name, "args": step.input}}
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "cachedContentTokenCount": CACHED_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS - THINKING_TOKENS,
        "thoughtsTokenCount": THINKING_TOKENS,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return {"candidates": [candidate], "usageMetadata": usage}


def _as_codex_call(step, body):
    if isinstance(step, McpCall):
        call = BuiltinCall(step.tool.replace("-", "_"), step.input, f"mcp__{step.server.replace('-', '_')}")
    else:
        call = BuiltinCall("exec_command", {"cmd": step.command, "yield_time_ms": 30_000})
    if "exec" not in extract_tool_names(body):
        return call
    name = "__".join(filter(None, (call.namespace, call.name)))
    return BuiltinCall(
        "exec", f'// @exec: {{"yield_time_ms": 120000}}\ntext(await tools.{name}({json.dumps(call.input)}))'
    )


def _build_openai_events(step, body):
    step = _as_codex_call(step, body) if isinstance(step, McpCall | ShellCall) else step
    if isinstance(step, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    else:
        item = {"call_id": _generate_id("call"), "name": step.name}
        if step.namespace:
            item["namespace"] = step.namespace
        if isinstance(step.input, str):
            item |= {"type": "custom_tool_call", "input": step.input}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.input)}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    response = {"id": _generate_id("resp"), "created_at": 0, "model": body["model"]}
    item |= {"id": _generate_id("item"), "status": "completed"}
    initial_item = item | ({"content": []} if isinstance(step, str) else {})
    delta = {"type": "response.output_text.delta", "item_id": item["id"], "output_index": 0, "content_index": 0}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.added", "output_index": 0, "item": initial_item},
        *([delta | {"delta": step}] if isinstance(step, str) else []),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]
