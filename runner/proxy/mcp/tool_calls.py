"""Records the tool calls to one server, and applies grants, approvals, faults and the variant to them.

A result passes through the cassette, the variant and the fault injector, in that order. A cassette therefore
contains neither variants nor injected faults.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ....contract import ToolCall, dump_canonical_json, is_list, is_object
from ....contract.spec.proxy import InjectedFault
from ....contract.trace.models import Image
from ...transcripts import extract_text, get_time_ms
from ...transcripts.limits import MAX_STEPS, MAX_STREAM_BYTES, MAX_TEXT_BYTES
from ...trial.context import Trial
from ..jsonrpc import (
    INTERNAL_ERROR,
    Message,
    build_error,
    get_error_message,
    get_object,
    list_large_integers,
    to_recordable,
    update_params,
)
from ..protocol import GET_TASK_RESULT, build_result, build_text_result, is_input_required, remove_version_fields
from ..upstream import Upstream
from .faults import (
    BLOCKING_FAULTS,
    CORRUPTING_FAULTS,
    DELAYING_FAULTS,
    FaultInjector,
    build_blocked_response,
    corrupt_result,
    extract_result_text,
)
from .variants import VariantTransformer

type RequestSender = Callable[[Message], Awaitable[Message]]

_TRUNCATED_RESULT_LENGTH = 65536
_MAX_IMAGE_BYTES_PER_TRIAL = 16 * 2**20
_SIZE_LIMIT_MESSAGE = "the agent's MCP traffic exceeded the size limit"


@dataclass(frozen=True, slots=True)
class _OpenCall:
    """A call whose result may arrive in the response to a later request."""

    call: ToolCall
    fault: InjectedFault | None


class ToolCallHandler:
    """Handles the calls of `trial` to `upstream`, the server `server_name`, with `injector` and `transformer`."""

    def __init__(
        self,
        trial: Trial,
        server_name: str,
        upstream: Upstream,
        injector: FaultInjector,
        transformer: VariantTransformer | None,
    ) -> None:
        self._server_name = server_name
        self._upstream = upstream
        self._injector = injector
        self._transformer = transformer
        self._grants = trial.grants
        self._call_log = trial.call_log
        self._calls_awaiting_input: dict[bytes, list[_OpenCall]] = {}
        self._calls_by_task_id: dict[str, _OpenCall] = {}

    async def handle_call(self, request: Message, send_request: RequestSender) -> Message:
        """Return the response to the `tools/call` `request`. `send_request` forwards it to the server."""
        params = request["params"]
        called_name = params["name"]
        name = self._transformer.get_original_name(self._server_name, called_name) if self._transformer else called_name
        if name not in (None, called_name):
            request = update_params(request, name=name)
        arguments = to_recordable({} if params.get("arguments") is None else params["arguments"])
        key = dump_canonical_json([to_recordable(called_name), arguments])

        if params.keys() & {"inputResponses", "requestState"} and self._calls_awaiting_input.get(key):
            open_call = self._calls_awaiting_input[key].pop(0)
            response = await send_request(request)
        elif call := self._add_call(to_recordable(name or called_name), arguments, len(key)):
            call.large_integers = list_large_integers(params.get("arguments")) or None
            call.refused = self._find_refusal(call) if name else f"there is no tool named {call.name}"
            open_call = _OpenCall(call, None if call.refused else self._injector.select_fault(call))
            response = await self._execute_call(open_call, request, send_request)
        else:
            return build_error(request, INTERNAL_ERROR, _SIZE_LIMIT_MESSAGE)

        if is_input_required(response):
            self._calls_awaiting_input.setdefault(key, []).append(open_call)
        elif task_id := _get_task_id(get_object(response, "result")):
            self._calls_by_task_id[task_id] = open_call
        else:
            return self._complete_call(open_call, response)
        return response

    def handle_task_response(self, request: Message, response: Message) -> Message:
        """Return `response` to the `tasks/...` `request`. If it has the outcome of a call, that call is completed."""
        open_call = self._calls_by_task_id.get(str(get_object(request, "params").get("taskId")))
        task = get_object(response, "result")
        if not open_call:
            return response
        if request["method"] == GET_TASK_RESULT:
            return self._complete_call(open_call, response)
        if is_object(task.get("result")):
            completed_task = self._complete_call(open_call, task)
            return response if completed_task is task else response | {"result": completed_task}
        if task.get("status") == "failed" and open_call.call.is_error is None:
            self._complete_call(open_call, {"error": task.get("error") or task.get("statusMessage") or "failed"})
        return response

    def _add_call(self, name: str, arguments: object, size_bytes: int) -> ToolCall | None:
        """Add a call to the log. Return None if the log is full."""
        call_log = self._call_log
        call_log.size_bytes += size_bytes
        if len(call_log.calls) >= MAX_STEPS or call_log.size_bytes > 2 * MAX_STREAM_BYTES:
            call_log.record_fault(_SIZE_LIMIT_MESSAGE)
            return None
        call = ToolCall(
            kind="call",
            id=f"tap-{len(call_log.calls) + 1}",
            at=get_time_ms(),
            name=name,
            server=self._server_name,
            input=arguments,
            witness="tap",
        )
        call_log.calls.append(call)
        return call

    def _find_refusal(self, call: ToolCall) -> str | None:
        """Record the approval decision in `call`, and return the reason if it is refused."""
        if not self._grants.is_tool_granted(call.name, self._server_name):
            return f"the tool {call.name} is not granted in this scenario"
        is_approved = self._grants.get_approval(call.name, self._server_name)
        if is_approved is not None:
            call.approval = "granted" if is_approved else "denied"
        return f"approval for {call.name} was denied" if is_approved is False else None

    async def _execute_call(self, open_call: _OpenCall, request: Message, send_request: RequestSender) -> Message:
        call = open_call.call
        fault = open_call.fault
        if call.refused:
            return build_result(request, build_text_result(f"Not carried out: {call.refused}.", is_error=True))
        if fault and fault.type not in CORRUPTING_FAULTS:
            call.injected = fault.type
            if fault.type in DELAYING_FAULTS:
                await asyncio.sleep(fault.secs)
            if fault.type in BLOCKING_FAULTS:
                return build_blocked_response(fault, request)
        call.replayed = self._upstream.is_replayed(request)
        return await send_request(request)

    def _complete_call(self, open_call: _OpenCall, response: Message) -> Message:
        """Apply the variant and the fault to `response`, record the outcome, and return what the agent receives."""
        call = open_call.call
        if self._call_log.is_closed:
            return response
        call.ended_at = get_time_ms()
        if (error_message := get_error_message(response)) is not None:
            call.output = error_message
            call.is_error = True
            return response
        result = response["result"]
        if not (call.refused or call.injected in BLOCKING_FAULTS):
            result = self._transform_result(open_call, result)
        self._record_result(call, to_recordable(remove_version_fields(result)))
        return response if result is response["result"] else response | {"result": result}

    def _transform_result(self, open_call: _OpenCall, result: Message) -> Message:
        call = open_call.call
        fault = open_call.fault
        if self._transformer:
            result = self._transformer.transform_result(self._server_name, call.name, call.input, result)
        # An error from the server is never corrupted, so that it is still attributed to the server.
        if fault and fault.type in CORRUPTING_FAULTS and not result.get("isError"):
            result = to_recordable(result)
            original_text = extract_result_text(result)
            call.injected = fault.type
            call.withheld = original_text if self._reserve_log_space(len(original_text)) else None
            return corrupt_result(fault, result)
        return result

    def _reserve_log_space(self, size_bytes: int) -> bool:
        """Add `size_bytes` to the call log's size if that is within the limits. Return whether it was added."""
        if size_bytes > MAX_TEXT_BYTES or self._call_log.size_bytes + size_bytes > MAX_STREAM_BYTES:
            return False
        self._call_log.size_bytes += size_bytes
        return True

    def _record_result(self, call: ToolCall, result: Message) -> None:
        content = result.get("content")
        text = extract_text(content)
        structured = result.get("structuredContent")
        structured_bytes = 0 if structured is None else len(dump_canonical_json(structured))
        if self._reserve_log_space(max(len(text), structured_bytes)):
            call.output = text
            call.structured = structured
        else:
            call.output = text[:_TRUNCATED_RESULT_LENGTH].rpartition(" ")[0]
            call.cut = True
        call.meta = result.get("_meta")
        call.is_error = bool(result.get("isError"))
        blocks = content if is_list(content) else []
        call.images = [image for block in blocks if is_object(block) and (image := self._store_image(block))] or None

    def _store_image(self, block: Message) -> Image | None:
        """Return the image in `block`, which may be an embedded resource, if it is within the trial's limit."""
        payload = get_object(block, "resource") or block
        mime_type = str(payload.get("mimeType"))
        data = payload.get("data", payload.get("blob"))
        if not (mime_type.startswith("image/") and isinstance(data, str)):
            return None
        if self._call_log.image_bytes + len(data) > _MAX_IMAGE_BYTES_PER_TRIAL:
            self._call_log.add_note(f"images beyond {_MAX_IMAGE_BYTES_PER_TRIAL >> 20} MB were not stored")
            return None
        self._call_log.image_bytes += len(data)
        return Image(mime_type=mime_type, data=data)


def _get_task_id(result: Message) -> str | None:
    """Return the id of the task that the tool result `result` announces, in the legacy or the modern form."""
    task = result if result.get("resultType") == "task" else get_object(result, "task")
    return str(task["taskId"]) if "taskId" in task else None
