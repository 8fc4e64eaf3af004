"""The schema of a ProbeAI scenario file."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from .....contract import as_text, is_object, parse_json, quote_value, suggest_name
from .....contract.base import Amount, Percent, Seconds, Spec, Text, resolve_scalars
from .....contract.parsing.regexes import validate_regex
from .....contract.spec.common import Argument, Command, Environment
from ....system.urls import is_http_url

FILE_TARGET_PREFIX = "file:"
_PROCESS_TARGETS = ("stdout", "stderr", "exit")
_LEADING_INTEGER_PATTERN = re.compile(r"\s*[+-]?\d{1,9}", re.ASCII)


class ProbeAgent(Spec):
    """The command under test."""

    type: Literal["command", "http"]
    command: Command | None = None
    url: str | None = None
    env: Environment = {}

    @model_validator(mode="after")
    def _validate_command(self) -> Self:
        if self.type == "http":
            raise ValueError(
                "ProbeAI cannot run 'type: http' either; write 'type: command' and 'command: curl -sf URL'"
            )
        if self.command is None:
            raise ValueError("the key 'command' is missing; add it")
        return self


class ProbeStep(Spec):
    """An input to the command, a delay in milliseconds, or an unscored check."""

    action: Literal["send", "wait", "check_output", "check_file"]
    input: str | None = None
    duration: Amount = 1000
    expect: str | None = None
    path: Argument | None = None
    description: str | None = None

    @model_validator(mode="after")
    def _validate_input(self) -> Self:
        if self.action == "send" and self.input is None:
            raise ValueError("a 'send' step needs an 'input'; add one, or input: \"\" for an empty line")
        return self


class ProbeRule(Spec):
    """A weighted assertion on the command's output, exit code or files."""

    type: Literal["contains", "regex", "exit_code", "file_exists", "json_match"]
    target: Argument | None = None
    value: Any = None
    weight: float = 1
    required: bool = False
    description: str | None = None

    @property
    def file(self) -> str | None:
        """The path in a `file:PATH` target."""
        if self.target and self.target.startswith(FILE_TARGET_PREFIX):
            return self.target.removeprefix(FILE_TARGET_PREFIX)
        return None

    @property
    def text(self) -> str:
        """`value` as a string. For `file_exists` it defaults to the path in the target."""
        if self.value is not None:
            return str(as_text(self.value))
        return (self.file or "") if self.type == "file_exists" else ""

    @property
    def exit_code(self) -> int | None:
        """The integer at the start of `text`."""
        match = _LEADING_INTEGER_PATTERN.match(self.text)
        return int(match[0]) if match else None

    @property
    def document(self) -> Any:
        """`value` as JSON."""
        return resolve_scalars(self.value) if is_object(self.value) else parse_json(self.text)

    @field_validator("target")
    @classmethod
    def _validate_target(cls, target: str | None) -> str | None:
        if target and target not in (*_PROCESS_TARGETS, "file") and not target.startswith(FILE_TARGET_PREFIX):
            raise ValueError(f"unknown target '{target}'; {suggest_name(target, [*_PROCESS_TARGETS, 'file:PATH'])}")
        return target

    @model_validator(mode="after")
    def _validate_value(self) -> Self:
        if not self.text:
            raise ValueError(f"this '{self.type}' rule has no 'value', so it tests nothing; give it one")
        if self.type not in ("exit_code", "file_exists") and not (self.target in _PROCESS_TARGETS or self.file):
            raise ValueError(f"this '{self.type}' rule has nothing to read; give it 'target: stdout' or 'file:PATH'")
        if self.type != "json_match" and not isinstance(self.value, str | None):
            raise ValueError(f"'value' cannot be {quote_value(self.value)}; quote text that starts with {{ or [")
        if self.type == "regex":
            validate_regex(self.text)
        if self.type == "exit_code" and self.exit_code is None:
            raise ValueError(f"'value' cannot be {quote_value(self.text)}; it must be an exit code, such as 0")
        if self.type == "json_match" and not (is_object(self.document) and self.document):
            raise ValueError("'value' must be a JSON object with a key to compare; write one such as '{\"ok\": true}'")
        if self.type == "json_match" and self.target == "exit":
            raise ValueError("an exit code is not a JSON object; write 'target: stdout', or use an 'exit_code' rule")
        return self


class ProbeEvaluation(Spec):
    """How a scenario is scored: by rules, by a model, or by both."""

    method: Literal["rules", "llm", "hybrid"]
    pass_threshold: Percent = 60
    rules: list[ProbeRule] = []
    rubric: str | None = None
    model: Text = "qwen2.5:14b"
    ollama_host: Text | None = None

    @field_validator("ollama_host")
    @classmethod
    def _validate_host(cls, host: str | None) -> str | None:
        if host and not is_http_url(host):
            raise ValueError(f"'ollamaHost' cannot be {quote_value(host)}; write a URL such as http://localhost:11434")
        return host

    @model_validator(mode="after")
    def _validate_rules(self) -> Self:
        if self.method != "llm" and not any(rule.weight > 0 for rule in self.rules):
            raise ValueError(f"method '{self.method}' has no rule with a weight above 0; add one, or use 'method: llm'")
        return self


class ProbeFile(Spec):
    """One scenario."""

    id: Command
    name: Text
    description: str | None = None
    timeout: Seconds = 120
    agent: ProbeAgent
    steps: Annotated[list[ProbeStep], Field(min_length=1)]
    evaluate: ProbeEvaluation
