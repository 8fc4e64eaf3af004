"""The base class of the cassette recorder and replayer."""

import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from ....contract import SealedTrace, dump_canonical_json, hash_json, is_list, is_object
from ...trial.context import Trial
from ..jsonrpc import Message, dump_exact_json, get_object, parse_exact_json, to_recordable
from ..protocol import CALL_TOOL
lazy from ..upstream import Upstream, UpstreamFactory

# Literal text that looks like a placeholder is escaped with an extra underscore, which replay removes.
_PLACEHOLDER = r"\{\{(?P<escape>_*)(?P<name>trialId|workdir|home|root)\}\}"
_TRANSIENT_PARAMS = ("_meta", "inputResponses", "requestState")


class CassetteSession:
    """The use of cassettes by `trial`. It converts between the trial's values and their stored templates."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        directories = {"home": trial.home, "workdir": trial.workdir, "root": str(trial.run_context.suite.root)}
        placeholder_values = directories | {"trialId": trial.id}
        self._values_by_name = {name: _escape_json(value) for name, value in placeholder_values.items()}
        self._names_by_value = {value: name for name, value in self._values_by_name.items()}
        paths = "|".join(re.escape(self._values_by_name[name]) for name in directories)
        # The boundaries stop a project in /app from matching /apple or example.com/app.
        self._trial_values = re.compile(rf"{_PLACEHOLDER}|(?:(?<!\w)|(?<=\\[nrt]))(?:{paths})(?![\w-])|{trial.id}")

    @property
    def setup_hash(self) -> str:
        """A hash of the trial's fixtures and setup commands, for detecting a stale cassette."""
        task = self.trial.task
        return hash_json([task.fixtures_hash, task.case.profile.setup, task.scenario.setup])[:12]

    def to_template(self, value: Any) -> Any:
        """Convert the JSON `value` to its stored form: redacted, with placeholders for the trial's id and paths."""

        def replace_match(match: re.Match[str]) -> str:
            name = f"_{match['escape']}{match['name']}" if match["name"] else self._names_by_value[match[0]]
            return "{{" + name + "}}"

        redactor = self.trial.run_context.redactor
        value = to_recordable(value, keep_large_integers=True)
        serialized = dump_exact_json(value)
        if redactor.may_contain_secret(serialized.encode()):
            serialized = dump_exact_json(redactor.redact_value(value))
        return parse_exact_json(self._trial_values.sub(replace_match, serialized))

    def render_template(self, value: Any) -> Any:
        """Replace the placeholders in the stored JSON `value` with this trial's id and paths."""

        def replace_match(match: re.Match[str]) -> str:
            if match["escape"]:
                return "{{" + match[0].removeprefix("{{_")
            return self._values_by_name[match["name"]]

        return parse_exact_json(re.sub(_PLACEHOLDER, replace_match, dump_exact_json(value)))

    def wrap_upstream(
        self, server: str, open_live_server: UpstreamFactory, *, is_local: bool
    ) -> AbstractAsyncContextManager[Upstream]:
        """Return the upstream that the MCP proxy uses instead of the live server.

        Args:
            server: The server's name.
            open_live_server: Connects to the live server.
            is_local: Whether the server runs on this machine, and so can modify the workspace.
        """
        raise NotImplementedError

    def fetch_evidence(self, name: str, fetch: Callable[[], Any]) -> Any:
        """Return the JSON evidence stored under `name`, calling `fetch` if it must come from the live service.

        Raises:
            LookupError: No cassette has `name`, and the run is offline.
        """
        raise NotImplementedError

    def save_recording(self, build_trace: Callable[[], SealedTrace]) -> str | None:
        """Save the cassette for the trace that `build_trace` returns. Return an error message on failure.

        It is called after evidence collection, and does nothing unless the session is recording.
        """
        return None


def _escape_json(text: str) -> str:
    """Return `text` as it appears inside a JSON string."""
    return dump_canonical_json(text)[1:-1].decode()


def identify_request(request: Message) -> tuple[str, Any]:
    """Return the tool or method, and the input, by which a cassette stores `request`."""
    params = get_object(request, "params")
    if request["method"] == CALL_TOOL:
        return params["name"], get_object(params, "arguments")
    return request["method"], {key: value for key, value in params.items() if key not in _TRANSIENT_PARAMS}


def normalize_input(value: Any) -> Any:
    """Return the canonical form of the tool input `value`: keys are sorted, 5.0 is 5, and a huge integer is text."""
    if is_object(value):
        return {key: normalize_input(value[key]) for key in sorted(value)}
    if is_list(value):
        return [normalize_input(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return to_recordable(value)
