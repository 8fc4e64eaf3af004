"""Answers what a server asks of its client: scripted elicitations, and requests that no agent can receive."""

import re
from pathlib import Path
from typing import Any

from ....contract import is_object, quote_value
from ....contract.parsing.json_schema import find_schema_violation
from ....contract.parsing.regexes import search_regex
from ...transcripts import extract_text
from ...trial.context import Trial
from ..jsonrpc import (
    MISSING_CLIENT_CAPABILITY,
    URL_ELICITATION_REQUIRED,
    Message,
    get_error_message,
    get_object,
    to_recordable,
    update_params,
)
from ..protocol import CAPABILITIES_KEY, ELICIT, INITIALIZE, is_modern

_ELICITATION_HINT = "script the user's answer with 'elicitations' in the scenario"
_AGENT_HINT = "use an agent whose MCP client supports it"
# The official SDKs raise errors like these inside a tool, which then reach the client as text.
_UNSUPPORTED_CAPABILITY = re.compile(
    r"client (?:does not|doesn't|did not) (?:support|declare)[\w ]{0,20} (elicitation|sampling|roots)", re.IGNORECASE
)


class ClientRequestHandler:
    """Stands in for the user, and for an in-process agent's client, of the server `server_name` in `trial`."""

    def __init__(self, trial: Trial, server_name: str) -> None:
        self._trial = trial
        self._server_name = server_name
        self._answers = trial.scenario.elicitations or []
        self.capabilities: Message = {"elicitation": {"form": {}, "url": {}}} if self._answers else {}
        """The client capabilities that the harness provides."""

    def declare_capabilities(self, request: Message) -> Message:
        """Add `capabilities` to those that `request` declares, if it lacks them."""
        params = get_object(request, "params")
        if not self.capabilities:
            return request
        if request["method"] == INITIALIZE:
            return update_params(request, capabilities=self.capabilities | get_object(params, "capabilities"))
        if is_modern(request):
            capabilities = self.capabilities | get_object(params, "_meta", CAPABILITIES_KEY)
            return update_params(request, _meta=params["_meta"] | {CAPABILITIES_KEY: capabilities})
        return request

    def find_scripted_answer(self, request: Message) -> Message | None:
        """Return the result for `request` if it is an elicitation that the scenario answers."""
        if request.get("method") != ELICIT:
            return None
        question = _get_question(request)
        answers = (item for item in self._answers if item.message is None or search_regex(item.message, question))
        if not (answer := next(answers, None)):
            return None
        result: Message = {"action": answer.action}
        schema = to_recordable(get_object(request, "params", "requestedSchema"))
        if answer.action == "accept" and schema:
            fields = get_object(schema, "properties")
            defaults = {
                name: field["default"] for name, field in fields.items() if is_object(field) and "default" in field
            }
            result["content"] = {name: value for name, value in defaults.items() if value is not None} | answer.content
            if violation := find_schema_violation(schema, result["content"]):
                message = f"'elicitations': the answer to {quote_value(question)} does not fit the form {violation}"
                self._trial.call_log.record_fault(message, "setup")
        self._trial.call_log.add_note(f"the scripted user's answer to {quote_value(question)} was {answer.action}")
        return result

    def answer_without_agent(self, request: Message) -> Message | None:
        """Return the result for `request`, which no agent can receive, or None if the harness has none."""
        method = request.get("method")
        if method == "ping":
            return {}
        if method == "roots/list":
            return {"roots": [{"uri": Path(self._trial.workdir).as_uri()}]}
        if method == ELICIT:
            self.check_agent_answer(request, {})
            return {"action": "cancel"}
        if method == "sampling/createMessage":
            self._record_missing_capability("sampling")
        return None

    def check_agent_answer(self, request: Message, result: Any) -> None:
        """Record a fault unless `result` accepts the elicitation `request`. A headless agent has no user to ask."""
        if not (is_object(result) and result.get("action") == "accept"):
            self._trial.call_log.record_fault(
                f"the MCP server '{self._server_name}' asked the user {quote_value(_get_question(request))}; "
                + _ELICITATION_HINT,
                "setup",
            )

    def check_response(self, response: Message, *, has_own_client: bool) -> None:
        """Record a fault if `response` is an error that a capability which the harness lacks would have prevented.

        Args:
            response: The server's response to a request.
            has_own_client: Whether the agent declared its own capabilities. It then lacks them in production too.
        """
        error = get_object(response, "error")
        result = get_object(response, "result")
        if error.get("code") == URL_ELICITATION_REQUIRED:
            message = (
                f"the MCP server '{self._server_name}' requires the user to open a URL first; authorize it beforehand"
            )
            self._trial.call_log.record_fault(message, "setup")
            return
        capability = None
        if error.get("code") == MISSING_CLIENT_CAPABILITY:
            capability = next(iter(get_object(error, "data", "requiredCapabilities")), "a client capability")
        elif error or result.get("isError"):
            match = _UNSUPPORTED_CAPABILITY.search(
                get_error_message(response) or extract_text(to_recordable(result.get("content")))
            )
            capability = match[1].lower() if match else None
        if capability == "elicitation" or (capability and not has_own_client):
            self._record_missing_capability(capability)

    def _record_missing_capability(self, capability: str) -> None:
        hint = _ELICITATION_HINT if capability == "elicitation" else _AGENT_HINT
        self._trial.call_log.record_fault(f"the MCP server '{self._server_name}' needs {capability}; {hint}", "setup")


def _get_question(request: Message) -> str:
    return to_recordable(str(get_object(request, "params").get("message", "")))
