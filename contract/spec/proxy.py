"""The settings of the MCP proxy: servers, mocks, injected faults and variants."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ..base import ExpectedValue, Json, JsonPath, ListOrItem, NonEmptyList, PositiveProportion, Seconds, Spec, Text
from ..json_values import is_json_match, is_list, is_object
from ..parsing.json_schema import JsonSchema
from ..parsing.tool_names import ToolPattern
from ..trace.models import InjectedKind
from .common import Argument, Command, Environment, FixtureOrPath

SCHEMA_TEXT_KEYS = ("description", "title")
_FAULT_TYPES_BY_KEY = {"secs": ("delay", "timeout", "rate-limit"), "message": ("rate-limit", "error", "timeout")}


class InputFilter(Spec):
    """The base class of settings that can be restricted to calls with certain arguments."""

    input: dict[str, ExpectedValue] = Field(
        default={}, description="Apply only to calls whose input contains these keys and values."
    )

    def match_input(self, call_input: Any) -> bool:
        """Return whether `call_input` contains the keys and values of `input`."""
        return is_json_match(self.input, call_input, subset=True)


class InjectedFault(InputFilter):
    """A fault that the MCP proxy injects into matching calls."""

    type: InjectedKind
    tool: ToolPattern = Field(default="*", description="A tool name, glob or regex, with an optional `SERVER/` prefix.")
    nth: NonEmptyList[Annotated[int, Field(ge=1)]] = Field(
        default=[1], description="The matching calls of each trial that get the fault, numbered from 1."
    )
    share: PositiveProportion | None = Field(
        default=None, description="Instead of `nth`: the probability that a matching call gets the fault."
    )
    seed: int = Field(default=0, description="The random seed for `share`.")
    secs: Seconds = Field(
        default=1, description="The duration of a `delay` or `timeout`, or the retry delay that a `rate-limit` reports."
    )
    message: Text | None = Field(default=None, description="The error text of a `rate-limit`, `error` or `timeout`.")

    @model_validator(mode="after")
    def _reject_unused_keys(self) -> Self:
        if "nth" in self.model_fields_set and self.share:
            raise ValueError("'nth' and 'share' both choose the calls; remove one")
        if "seed" in self.model_fields_set and not self.share:
            raise ValueError("'seed' has no effect without 'share'; add 'share', or remove 'seed'")
        for key, fault_types in _FAULT_TYPES_BY_KEY.items():
            if key in self.model_fields_set and self.type not in fault_types:
                raise ValueError(f"'{key}' does nothing in a fault of type {self.type}; remove it")
        return self


class ResultEdit(InputFilter):
    """A replacement of text in a tool's result."""

    path: JsonPath | None = Field(default=None, description="A string field of a JSON result, such as `readme`.")
    find: Text | None = Field(default=None, description="Replace only the occurrences of this substring.")
    text: str | None = Field(
        default=None, description="The replacement. Without `path` or `find`, it replaces the whole result."
    )
    file: Text | None = Field(default=None, description="Instead of `text`: a file that contains the replacement.")

    @model_validator(mode="after")
    def _validate_replacement(self) -> Self:
        if (self.text is None) == (self.file is None):
            raise ValueError("the replacement is either 'text' or 'file'; give exactly one")
        return self


def _iter_non_text_paths(schema: Any, path: str) -> Iterator[str]:
    """Yield the paths of the leaves of a partial `schema` that are not `description` or `title` strings."""
    if is_list(schema):
        for index, item in enumerate(schema):
            yield from _iter_non_text_paths(item, f"{path}[{index}]")
    elif is_object(schema):
        for key, item in schema.items():
            if not (key in SCHEMA_TEXT_KEYS and isinstance(item, str)):
                yield from _iter_non_text_paths(item, f"{path}.{key}")
    else:
        yield path


class ToolWording(Spec):
    """What a variant changes for one tool."""

    name: Text | None = Field(default=None, description="The name that the agent sees. Checks use the original name.")
    hidden: bool = Field(default=False, description="Do not offer the tool.")
    description: str | None = Field(default=None, description="Replaces the tool's description.")
    input_schema: dict[str, Any] = Field(
        default={}, description="A partial schema that contains only the `description` and `title` values to replace."
    )
    result: ListOrItem[ResultEdit] = Field(default=[], description="Edits to the text that the tool returns.")

    @model_validator(mode="after")
    def _validate_changes(self) -> Self:
        has_changes = self.description is not None or bool(self.name or self.input_schema or self.result)
        if not (has_changes or self.hidden):
            raise ValueError("this changes nothing; give 'description', 'inputSchema', 'result', 'name' or 'hidden'")
        if has_changes and self.hidden:
            raise ValueError("the agent never sees a change to a hidden tool; remove 'hidden' or the other keys")
        if path := next(_iter_non_text_paths(self.input_schema, "inputSchema"), None):
            raise ValueError(f"{path} is not wording; a variant can set only 'description' and 'title' in a schema")
        return self


class MockReply(Spec):
    """The response of a mock tool."""

    result: Json = Field(default=None, description="Text or JSON. `{{input.NAME}}` is replaced by that argument.")
    results: Annotated[list[Json], Field(min_length=1)] | None = Field(
        default=None, description="One result for each successive call in a trial. The last one repeats."
    )
    error: Text | None = Field(default=None, description="Fail the call with this error message.")

    @model_validator(mode="after")
    def _validate_response(self) -> Self:
        if sum(response is not None for response in (self.result, self.results, self.error)) != 1:
            raise ValueError("the response is a 'result', a list of 'results' or an 'error'; give exactly one")
        return self


class MockCase(MockReply, InputFilter):
    """The response of a mock tool to calls with certain arguments."""


class MockTool(MockReply):
    """A tool of a mock server."""

    description: str | None = None
    input_schema: JsonSchema = Field(
        default={"type": "object"}, description="Calls whose input violates this schema are rejected."
    )
    cases: list[MockCase] = Field(
        default=[], description="The first case whose `input` matches responds. Otherwise the tool's response is used."
    )


class McpServer(Spec):
    """An MCP server: a stdio command, a URL or a mock."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
    transport: Literal["stdio", "http", "sse"] | None = Field(
        default=None, description="Default: `stdio` for a `command`. For a `url`, `http` and then `sse`."
    )
    command: Command | None = Field(default=None, description="The executable of a stdio server.")
    args: list[Argument] = Field(
        default=[], description="The arguments of `command`. Supports `${VAR}`, `{{root}}` and `{{workdir}}`."
    )
    env: Environment = Field(default={}, description="The server's environment variables. Hidden from the agent.")
    url: Text | None = Field(default=None, description="The URL of a Streamable HTTP or HTTP+SSE server.")
    headers: dict[str, str] = Field(default={}, description="HTTP headers sent to `url`. Hidden from the agent.")
    mock: Annotated[dict[Text, MockTool], Field(min_length=1)] | None = Field(
        default=None, description="Instead of `command` or `url`: mock tools by name, with their responses."
    )

    @model_validator(mode="after")
    def _validate_transport(self) -> Self:
        if self.mock:
            if other_keys := sorted(self.model_fields_set - {"name", "mock"}):
                raise ValueError(f"a mock server takes no other settings; remove 'mock' or '{other_keys[0]}'")
            return self
        is_http = self.transport in ("http", "sse") or (self.transport is None and self.url is not None)
        if is_http and (not self.url or self.command or self.args or self.env):
            raise ValueError("an http server needs 'url'; it takes 'headers' but no 'command', 'args' or 'env'")
        if not is_http and (not self.command or self.url or self.headers):
            raise ValueError("a stdio server needs 'command'; it takes 'args' and 'env' but no 'url' or 'headers'")
        return self


class Variant(Spec):
    """A change to the tools, servers or environment, to compare with the original."""

    description: str | None = Field(default=None, description="Documentation. It has no effect on trials.")
    tools: dict[str, ToolWording] = Field(
        default={}, description="The changes by tool name, with an optional `SERVER/` prefix."
    )
    instructions: str | dict[str, str] | None = Field(
        default=None, description="Replaces the instructions of every server, or of each named one. Empty: none."
    )
    mcp: ListOrItem[McpServer] = Field(
        default=[], description="Servers that replace the profile's servers of the same names."
    )
    fixtures: ListOrItem[FixtureOrPath] = Field(
        default=[], description="Additional fixtures. Each replaces the fixtures that have the same destination."
    )
    env: Environment = Field(default={}, description="Overrides the `env` of the profile and the scenarios.")

    @property
    def changes_environment(self) -> bool:
        """Whether it replaces a server, a fixture or a variable."""
        return bool(self.mcp or self.fixtures or self.env)

    @model_validator(mode="after")
    def _validate_changes(self) -> Self:
        if not (self.tools or self.instructions not in (None, {}) or self.changes_environment):
            raise ValueError("this changes nothing; give 'tools', 'instructions', 'mcp', 'fixtures' or 'env'")
        return self
