"""A fake judge model that follows a script, in the API formats of OpenAI, Anthropic and Google.

A script has one step for each request to a model, and its last step repeats. A step is text, the result of
`build_verdict`, a `TruncatedReply`, an `HttpError`, a `NoResponse`, or a function from the prompt to one of those.
"""

import json
import re
import threading
from collections import Counter
from dataclasses import dataclass

from trace_evals.contract.spec.judge import DEFAULT_DIMENSIONS

from .http_service import HttpService, build_json_response
from .scripted_model import HttpError, NoResponse

__all__ = [
    "KEY",
    "MODEL",
    "HttpError",
    "NoResponse",
    "ScriptedJudge",
    "TruncatedReply",
    "build_finding",
    "build_verdict",
]

KEY = "made-up-judge-key-7be20d"
MODEL = "openai/gpt-4o"
INPUT_TOKENS = 1000
OUTPUT_TOKENS = 100
_TOTAL_TOKENS = INPUT_TOKENS + OUTPUT_TOKENS
_CONTEXT_LENGTH_ERROR = {
    "code": "context_length_exceeded",
    "message": "This model's maximum context length is 8192 tokens.",
}
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")
_TEXT_KEYS = (
    "system",
    "systemInstruction",
    "instructions",
    "messages",
    "input",
    "contents",
    "content",
    "parts",
    "text",
)


@dataclass
class TruncatedReply:
    """A reply that reached the output token limit."""

    text: str


def build_finding(quote="done", exhibit="answer", dimension="taskCompletion"):
    """Return a finding that cites `quote` from the section `exhibit`."""
    return {"dimension": dimension, "exhibit": exhibit, "quote": quote, "claim": "It says so."}


def build_verdict(passed=True, rubric=tuple(DEFAULT_DIMENSIONS), **overrides):
    """Return a valid reply for a trial whose answer contains "done". A fail is due to the last of `rubric`."""
    verdict = "pass" if passed else "fail"
    return {
        "findings": [build_finding(dimension=rubric[-1])],
        "dimensions": dict.fromkeys(rubric, "pass") | {rubric[-1]: verdict},
        "reason": "The task was done." if passed else "The price is missing.",
        "verdict": verdict,
        "score": 90 if passed else 20,
        "confidence": 0.9,
        "fix_area": None if passed else "output-format",
        "suggestion": None if passed else "Return the price.",
    } | overrides


class ScriptedJudge(HttpService):
    def __init__(self):
        self._scripts = {None: [build_verdict()]}
        self._request_counts = Counter()
        self._lock = threading.Lock()
        self.supports_schema = True
        self.max_prompt_length = None

    def set_script(self, *steps, model=None):
        """Set the script of `model`, a name without its provider, or the default script. All scripts restart."""
        self._scripts[model] = steps
        self._request_counts.clear()

    @property
    def env(self):
        """The variables that direct every provider to this server."""
        openai_style_prefixes = ("OPENAI", "OPENROUTER", "AI_GATEWAY", "OLLAMA")
        env = {f"{prefix}_BASE_URL": f"{self.url}/v1" for prefix in openai_style_prefixes}
        env |= {"ANTHROPIC_BASE_URL": self.url, "GOOGLE_GEMINI_BASE_URL": self.url}
        return env | {f"{prefix}_API_KEY": KEY for prefix in (*openai_style_prefixes, "ANTHROPIC", "GOOGLE")}

    @property
    def prompts(self):
        """The complete text of each completion request."""
        return [_extract_prompt(request) for request in self.requests if request.method == "POST"]

    def respond(self, request):
        if not any(request.headers.get(name, "").endswith(KEY) for name in _KEY_HEADERS):
            return _build_error_response(401)
        if request.method == "GET":
            return build_json_response({"data": []})
        prompt = _extract_prompt(request)
        if "response_format" in request.body and not self.supports_schema:
            return _build_error_response(400)
        if self.max_prompt_length and len(prompt) > self.max_prompt_length:
            return build_json_response({"error": _CONTEXT_LENGTH_ERROR}, 400)
        model = request.body.get("model") or re.search(r"models/(.*):", request.path)[1]
        step = self._take_next_step(model)
        if callable(step):
            step = step(prompt)
        if isinstance(step, NoResponse):
            self.closing.wait()
            return _build_error_response(500)
        if isinstance(step, HttpError):
            return _build_error_response(step.status, step.headers)
        text = _format_reply(step)
        if request.path.endswith("/messages"):
            return _build_anthropic_response(text, model, is_streamed=request.body.get("stream"))
        if request.path.endswith("/responses"):
            return _build_openai_response(text, model)
        if "contents" in request.body:
            return _build_google_response(text, model)
        return _build_chat_response(text, model, is_truncated=isinstance(step, TruncatedReply))

    def _take_next_step(self, model):
        with self._lock:
            script = self._scripts.get(model) or self._scripts[None]
            step = script[min(self._request_counts[model], len(script) - 1)]
            self._request_counts[model] += 1
        return step


def _extract_prompt(request):
    return "\n".join(_iter_texts(request.body))


def _iter_texts(value):
    if isinstance(value, dict):
        for key in _TEXT_KEYS:
            yield from _iter_texts(value.get(key))
    elif isinstance(value, list):
        for item in value:
            yield from _iter_texts(item)
    elif isinstance(value, str):
        yield value


def _format_reply(step):
    if isinstance(step, TruncatedReply):
        return step.text
    return step if isinstance(step, str) else json.dumps(step)


def _build_error_response(status, headers=None):
    return build_json_response({"error": {"type": "api_error", "message": f"scripted error {status}"}}, status, headers)


def _build_chat_response(text, model, *, is_truncated):
    finish_reason = "length" if is_truncated else "stop"
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": _TOTAL_TOKENS}
    metadata = {"id": "c", "object": "chat.completion", "created": 1, "model": model, "provider": "scripted"}
    return build_json_response(metadata | {"choices": [choice], "usage": usage})


def _build_openai_response(text, model):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"id": "m", "type": "message", "role": "assistant", "status": "completed", "content": content}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": _TOTAL_TOKENS}
    metadata = {"id": "r", "object": "response", "created_at": 1, "model": model, "status": "completed"}
    return build_json_response(metadata | {"output": [item], "usage": usage})


def _build_google_response(text, model):
    candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    return build_json_response({"candidates": [candidate], "usageMetadata": usage, "modelVersion": model})


def _build_anthropic_response(text, model, *, is_streamed):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {"id": "m", "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage}
    if not is_streamed:
        return build_json_response(message | {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"})
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, {"content-type": "text/event-stream"}, stream.encode()
