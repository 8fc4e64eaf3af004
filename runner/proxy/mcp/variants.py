"""Apply a variant to tool definitions, server instructions and results."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import orjson

from ....contract import is_list, is_object, lookup_path, map_strings, suggest_name
from ....contract.json_values import as_list
from ....contract.spec.proxy import SCHEMA_TEXT_KEYS, ResultEdit, ToolWording, Variant
from ...trial.context import Trial, TrialFault
from ..jsonrpc import Message, dump_exact_json, parse_exact_json, to_recordable
from ..protocol import is_text_block


class VariantTransformer:
    """Applies `variant`, which the profile calls `name`, to the tools and results of `trial`."""

    def __init__(self, trial: Trial, name: str, variant: Variant) -> None:
        self._trial = trial
        self._name = name
        self._variant = variant
        self._original_names: dict[tuple[str, str], str] = {}

    def validate_tools(self, tools: list[tuple[str, Message]]) -> None:
        """Raise `TrialFault` if the variant names a tool or a schema field that does not exist.

        Args:
            tools: Each tool's server name and definition.
        """
        known_names = {name for server, tool in tools for name in (tool["name"], f"{server}/{tool['name']}")}
        if not self._trial.case.profile.mcp:
            # The default server has only the tools that this scenario grants. The variant may be for another's.
            tasks = self._trial.run_context.suite.tasks
            known_names.update(tool for task in tasks for tool in task.scenario.tools or ())
        for name in self._variant.tools.keys() - known_names:
            hint = suggest_name(name, {tool["name"] for _, tool in tools})
            raise self._build_fault(f"names the tool '{name}', which no server has; {hint}")
        offered_names: set[tuple[str, str]] = set()
        for server, tool in tools:
            if changed_tool := self._apply_wording(server, tool):
                key = server, changed_tool["name"]
                if key in offered_names and any(item.name == key[1] for item in self._variant.tools.values()):
                    raise self._build_fault(f"gives two tools of '{server}' the name '{key[1]}'; choose another 'name'")
                offered_names.add(key)

    def get_original_name(self, server: str, name: str) -> str | None:
        """Return the server's name for the tool that the agent knows as `name`, or None if the variant removed it."""
        if original_name := self._original_names.get((server, name)):
            return original_name
        wording = self._get_wording(server, name)
        return None if wording and (wording.hidden or wording.name not in (None, name)) else name

    def transform_instructions(self, server: str, instructions: Any) -> Any:
        """Return the `instructions` of `server` as the agent receives them."""
        replacement = self._variant.instructions
        if isinstance(replacement, dict):
            replacement = replacement.get(server)
        if replacement is None or replacement == (instructions or ""):
            return instructions
        self._record_change(instructions or "", str(replacement))
        return str(replacement)

    def _record_change(self, original: Any, replacement: Any) -> None:
        call_log = self._trial.call_log
        call_log.variant_seen = True
        if (original, replacement) not in call_log.variant_changes:
            call_log.variant_changes.append((original, replacement))

    def transform_tool(self, server: str, tool: Message) -> Message | None:
        """Return the definition `tool`, from `server`, as the agent receives it, or None if it is hidden."""
        transformed_tool = self._apply_wording(server, tool)
        if transformed_tool != tool:
            self._record_change(tool, transformed_tool)
        if transformed_tool is None:
            return None
        if transformed_tool["name"] != tool["name"]:
            self._original_names[server, transformed_tool["name"]] = tool["name"]
        wording = self._get_wording(server, tool["name"])
        if wording and any(not (edit.path or edit.find) for edit in wording.result):
            # The edit replaces the result with plain text, which clients reject from a tool that has an output schema.
            return {key: value for key, value in transformed_tool.items() if key != "outputSchema"}
        return transformed_tool

    def transform_result(self, server: str, tool: str, arguments: Any, result: Message) -> Message:
        """Return `result`, from a call of `tool` on `server` with `arguments`, as the agent receives it."""
        wording = self._get_wording(server, tool)
        for edit in wording.result if wording else ():
            # Only `find` applies to an error. A full replacement would turn the error into a successful-looking text.
            if not edit.match_input(arguments) or (result.get("isError") and not edit.find):
                continue
            original_result = to_recordable(result, keep_large_integers=True)
            edited_result = apply_result_edit(original_result, edit)
            if edited_result != original_result:
                result = edited_result
                self._trial.call_log.variant_seen = self._trial.call_log.variant_changed_result = True
            elif not result.get("isError"):
                self._trial.call_log.add_note(
                    f"the variant {self._name} did not change a result of {tool}: {_describe_edit(edit)}"
                )
        return result

    def _get_wording(self, server: str, tool: str) -> ToolWording | None:
        return self._variant.tools.get(f"{server}/{tool}") or self._variant.tools.get(tool)

    def _build_fault(self, message: str) -> TrialFault:
        return TrialFault("setup", f"the variant '{self._name}' {message}")

    def _apply_wording(self, server: str, tool: Message) -> Message | None:
        wording = self._get_wording(server, tool["name"])
        if not wording:
            return tool
        if wording.hidden:
            return None
        tool = deepcopy(tool)
        if wording.description is not None:
            tool["description"] = wording.description
        if wording.input_schema:
            self._update_schema(tool.get("inputSchema"), wording.input_schema, f"{tool['name']}'s inputSchema")
        if wording.name:
            tool["name"] = str(wording.name)
        return tool

    def _update_schema(self, schema: Any, overrides: Any, location: str) -> None:
        """Copy the texts in `overrides` into `schema`. `location` identifies `schema` in error messages."""
        if is_list(schema) and is_list(overrides) and len(overrides) <= len(schema):
            for index, override in enumerate(overrides):
                self._update_schema(schema[index], override, f"{location}[{index}]")
            return
        if not (is_object(schema) and is_object(overrides)):
            raise self._build_fault(f"does not match the structure of {location}; follow the server's schema")
        for key, override in overrides.items():
            if key in SCHEMA_TEXT_KEYS and isinstance(override, str):
                if location.endswith(".properties") or not isinstance(schema.get(key, ""), str):
                    raise self._build_fault(f"would replace the parameter {location}.{key}; set its 'description'")
                schema[key] = str(override)
            elif key in schema:
                self._update_schema(schema[key], override, f"{location}.{key}")
            else:
                raise self._build_fault(f"names '{key}', which is not in {location}; {suggest_name(key, schema)}")


def _describe_edit(edit: ResultEdit) -> str:
    selectors = {"path": edit.path, "find": edit.find}
    return " and ".join(f"{key} '{value}'" for key, value in selectors.items() if value) or "text"


def apply_result_edit(result: Message, edit: ResultEdit) -> Message:
    """Apply `edit` to both the text and the structured content of `result`, because agents differ in which they use."""
    replacement = edit.text or ""
    if not (edit.path or edit.find):
        return _replace_result_text(result, replacement)
    structured = result.get("structuredContent")

    def edit_string(text: str) -> str:
        return text.replace(edit.find, replacement) if edit.find else replacement

    def edit_json(value: Any) -> Any:
        return _map_string_at_path(value, edit.path, edit_string) if edit.path else map_strings(value, edit_string)

    def edit_block_text(text: str) -> str:
        value = parse_exact_json(text)
        if is_object(value) or is_list(value):
            edited_value = edit_json(value)
            return text if edited_value == value else dump_exact_json(edited_value, indent="\n" in text.strip())
        original = lookup_path(structured, edit.path) if edit.path else text
        if not (isinstance(original, str) and original):
            return text
        # The block is prose that contains the field, either verbatim or inside embedded JSON.
        if original in text:
            return text.replace(original, edit_string(original))
        return text.replace(_to_json_string(original), _to_json_string(edit_string(original)))

    edited_result = dict(result)
    if is_list(content := result.get("content")):
        edited_result["content"] = [
            block | {"text": edit_block_text(block["text"])} if is_text_block(block) else block for block in content
        ]
    if structured is not None:
        edited_result["structuredContent"] = edit_json(structured)
    return edited_result


def _replace_result_text(result: Message, replacement: str) -> Message:
    """Replace the whole content of `result`. Structured content is kept only if it wraps the replaced text."""
    edited_result = result | {"content": [{"type": "text", "text": replacement}]}
    structured = result.get("structuredContent")
    if structured is None:
        return edited_result
    del edited_result["structuredContent"]
    original = next((block["text"] for block in as_list(result.get("content")) if is_text_block(block)), None)
    # Python servers wrap a tool's text as {"result": text}.
    edited_structured = map_strings(structured, lambda text: replacement if text == original else text)
    if edited_structured != structured:
        edited_result["structuredContent"] = edited_structured
    return edited_result


def _to_json_string(text: str) -> str:
    return orjson.dumps(text).decode()


class _UniqueString(str):
    """A string that is never interned, so that its identity distinguishes it from equal strings."""


def _map_string_at_path(value: Any, path: str, transform: Callable[[str], str]) -> Any:
    """Return a copy of `value` in which `transform` is applied to the string at `path`, if there is one."""
    copy = map_strings(value, _UniqueString)
    target = lookup_path(copy, path)
    return map_strings(copy, lambda text: transform(str(text)) if text is target else str(text))
