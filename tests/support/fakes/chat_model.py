"""A fake model that follows a script, in the Chat Completions format that OpenAI and gateways use.

A script has one step for each request to a model, and its last step repeats. A step is text, a step of
`scripted_model`, a list of parallel tool calls, or a function from the request body to one of those.
"""

import json
from collections import Counter

from .http_service import HttpService, build_json_response
from .scripted_model import API_KEY, BuiltinCall, HttpError, McpCall, NoResponse, ShellCall

INPUT_TOKENS = 1000
OUTPUT_TOKENS = 100


class ChatModel(HttpService):
    def __init__(self):
        self._scripts = {}
        self._request_counts = Counter()

    def set_script(self, *steps, model=None):
        """Set the script of the model name `model`, or the default script. All scripts restart."""
        self._scripts[model] = steps
        self._request_counts.clear()

    @property
    def env(self):
        """The variables that direct `openai/` models to this server."""
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": API_KEY}

    @property
    def gateway_env(self):
        """The variables that direct Vercel's gateway to this server."""
        return {"AI_GATEWAY_BASE_URL": f"{self.url}/v1", "AI_GATEWAY_API_KEY": API_KEY}

    def get_request_bodies(self, model=None):
        """Return the body of each completion request, optionally only those for `model`."""
        bodies = [request.body for request in self.requests if request.method == "POST"]
        return [body for body in bodies if model in (None, body["model"])]

    def respond(self, request):
        if request.headers.get("authorization") != f"Bearer {API_KEY}":
            return _build_error_response(HttpError(401))
        if request.method == "GET":
            return build_json_response({"data": []})
        model = request.body["model"]
        script = self._scripts.get(model) or self._scripts[None]
        step = script[min(self._request_counts[model], len(script) - 1)]
        self._request_counts[model] += 1
        if callable(step):
            step = step(request.body)
        if isinstance(step, NoResponse):
            self.closing.wait()
            step = HttpError(500)
        if isinstance(step, HttpError):
            return _build_error_response(step)
        return build_json_response(
            {
                "id": "c",
                "object": "chat.completion",
                "created": 1,
                "model": model,
                "choices": [_build_choice(step, f"call_{self._request_counts[model]}")],
                "usage": {
                    "prompt_tokens": INPUT_TOKENS,
                    "completion_tokens": OUTPUT_TOKENS,
                    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
                },
            }
        )


def _build_error_response(error):
    return build_json_response({"error": {"message": f"scripted error {error.status}"}}, error.status, error.headers)


def _build_choice(step, call_id_prefix):
    if isinstance(step, str):
        return {"index": 0, "message": {"role": "assistant", "content": step}, "finish_reason": "stop"}
    calls = step if isinstance(step, list) else [step]
    tool_calls = [_build_tool_call(call, f"{call_id_prefix}_{index}") for index, call in enumerate(calls)]
    return {"index": 0, "message": {"role": "assistant", "tool_calls": tool_calls}, "finish_reason": "tool_calls"}


def _build_tool_call(call, call_id):
    if isinstance(call, McpCall):
        call = BuiltinCall(f"mcp__{call.server}__{call.tool}", call.input)
    elif isinstance(call, ShellCall):
        call = BuiltinCall("Bash", {"command": call.command})
    arguments = call.input if isinstance(call.input, str) else json.dumps(call.input)
    return {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
