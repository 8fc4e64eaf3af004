"""The schema of `.probe.json`."""

import re
import shlex
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ...backend.system.urls import is_loopback_host
from ...contract import EvalsError, is_object
from ...contract.base import Text
from ...contract.parsing.globs import is_within_glob, validate_glob
from ..vcs.file_types import Language

POLICY_FILE = ".probe.json"
DEFAULT_SENSITIVE_PATHS = (
    "**/{auth,authn,authz,authentication,authorization,security,crypto}/**",
    "**/{payment,payments,billing}/**",
    "**/.env",
    "**/CODEOWNERS",
)
_SHELL_OPERATORS = frozenset(("&&", "||", "|", ";", ">", ">>", "<", "2>&1", "&"))


class EndpointSchemeError(EvalsError, ValueError):
    """The reviewer's endpoint has no host, or a scheme that is not allowed."""


def validate_endpoint(url: str, *, allow_http: bool = False) -> str:
    """Validate and return the reviewer's endpoint.

    Args:
        url: The endpoint.
        allow_http: Whether to accept `http://` for a host that is not loopback.

    Raises:
        EndpointSchemeError: If `url` has no host, or its scheme is not allowed.
        ValueError: If `url` contains credentials, a query or a fragment.
    """
    parts = urlsplit(url)
    if parts.username is not None or "?" in url or "#" in url:
        raise ValueError("the reviewer's endpoint must contain no credentials, query or fragment; remove them")
    allowed_schemes = ("https", "http") if allow_http or is_loopback_host(parts.hostname or "") else ("https",)
    if not parts.hostname or parts.scheme not in allowed_schemes:
        raise EndpointSchemeError("the reviewer's endpoint must be an https:// URL, or http:// on loopback")
    return url


def _parse_command(command: Any) -> Any:
    """Split a command that is given as a string. Leading variable assignments are passed to `env`."""
    if not isinstance(command, str):
        return command
    arguments = shlex.split(command)
    if _SHELL_OPERATORS.intersection(arguments):
        raise ValueError('a command runs without a shell; write it as ["sh", "-c", "…"]')
    return ["env", *arguments] if arguments and re.match(r"\w+=", arguments[0]) else arguments


def _validate_input_pattern(pattern: str) -> str:
    if "**" in pattern or pattern.startswith("/") or ".." in pattern.split("/"):
        raise ValueError(f"invalid input pattern '{pattern}'; use a repository-relative path with no ** or ..")
    return pattern


def _validate_variable_name(name: str) -> str:
    if not re.fullmatch(r"(?:[A-Za-z_][A-Za-z0-9_]*)?", name):
        # The message omits the value, because users sometimes paste an API key here.
        raise ValueError("expected the name of an environment variable: letters, digits and _")
    return name


Command = Annotated[list[str], BeforeValidator(_parse_command)]
"""A program and its arguments. An empty list means that the command is not configured."""
Glob = Annotated[Text, AfterValidator(validate_glob)]
VariableName = Annotated[str, AfterValidator(_validate_variable_name)]


class PolicySection(BaseModel):
    """The base of the policy models: strict types, and no unknown keys."""

    model_config = ConfigDict(extra="forbid", defer_build=True, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_unset_values(cls, data: Any) -> Any:
        """Drop nulls and an empty endpoint, which generated policies use to mean the default."""
        if not is_object(data):
            return data
        return {key: value for key, value in data.items() if value is not None and (key, value) != ("endpoint", "")}


class Commands(PolicySection):
    """The project's commands, which run in the sandbox."""

    test: Command = []
    typecheck: Command = []
    build: Command = []
    generated_test: Command = []
    coverage: Command = []

    @model_validator(mode="after")
    def _validate_coverage_output(self) -> Self:
        if self.coverage and " ".join(self.coverage).count("{coverage_out}") != 1:
            raise ValueError("'coverage' must contain {coverage_out} exactly once, as the path of its report")
        return self


class SandboxPolicy(PolicySection):
    """The container image and the resource limits of sandboxed commands."""

    image: str = ""
    network: bool = False
    timeout_seconds: int = Field(default=120, ge=1, le=3600)
    max_runtime_seconds: int = Field(default=600, ge=1, le=7200)
    max_output_bytes: int = Field(default=65536, ge=1024, le=4194304)
    memory_mb: int = Field(default=1024, ge=128, le=32768)
    cpus: int = Field(default=2, ge=1, le=32)


class ReviewerPolicy(PolicySection):
    """The model reviewer's endpoint and limits."""

    model: str = ""
    endpoint: Annotated[str, AfterValidator(validate_endpoint)] = "https://api.openai.com/v1/chat/completions"
    api_key_env: VariableName = "PROBE_API_KEY"
    max_iterations: int = Field(default=20, ge=1, le=100)
    max_generated_tests: int = Field(default=10, ge=0, le=100)
    timeout_seconds: int = Field(default=600, ge=1, le=1800)
    max_input_bytes: int = Field(default=131072, ge=4096, le=2097152)


class FuzzPolicy(PolicySection):
    """The limits of differential fuzzing."""

    max_functions: int = Field(default=8, ge=1, le=32)
    max_packages: int = Field(default=4, ge=1, le=16)
    max_inputs: int = Field(default=64, ge=1, le=256)
    call_timeout_ms: int = Field(default=1000, ge=10, le=10000)
    max_runtime_seconds: int = Field(default=240, ge=1, le=7200)


class MutationPolicy(PolicySection):
    """Mutation testing. `command` defaults to `commands.test`, and the time limits default to the sandbox's."""

    command: Command = []
    max_mutants: int = Field(default=20, ge=1, le=200)
    timeout_seconds: int | None = Field(default=None, ge=1, le=3600)
    max_runtime_seconds: int | None = Field(default=None, ge=1, le=7200)


class PreparePolicy(PolicySection):
    """A command that installs dependencies, and the files that its result depends on."""

    command: Annotated[Command, Field(min_length=1)]
    inputs: list[Annotated[Glob, AfterValidator(_validate_input_pattern)]] = Field(min_length=1, max_length=64)
    network: bool = False
    user: Literal["sandbox", "root"] = "sandbox"
    timeout_seconds: int = Field(default=600, ge=1, le=3600)
    env: dict[VariableName, str] = Field(default={}, max_length=32)
    max_added_mb: int = Field(default=4096, ge=1)


class Policy(PolicySection):
    """The whole policy. The `fuzz`, `mutation` and `prepare` stages run only if their section is present."""

    version: Literal[1] = 1
    language: Language | Literal["unknown"] = "unknown"
    commands: Commands = Field(default_factory=Commands)
    sensitive_paths: list[Glob] = [*DEFAULT_SENSITIVE_PATHS]
    sandbox: SandboxPolicy = Field(default_factory=SandboxPolicy)
    reviewer: ReviewerPolicy = Field(default_factory=ReviewerPolicy)
    fuzz: FuzzPolicy | None = None
    mutation: MutationPolicy | None = None
    prepare: PreparePolicy | None = None

    @model_validator(mode="after")
    def _validate_mutation_limits(self) -> Self:
        for key in ("timeout_seconds", "max_runtime_seconds"):
            sandbox_limit = getattr(self.sandbox, key)
            if self.mutation and (getattr(self.mutation, key) or 0) > sandbox_limit:
                raise ValueError(f"mutation.{key} is more than sandbox.{key} ({sandbox_limit}); lower it")
        return self

    def find_sensitive_pattern(self, path: str) -> str | None:
        """Return the first sensitive pattern that matches `path`. The policy file itself is always sensitive."""
        patterns = (POLICY_FILE, *self.sensitive_paths)
        return next((pattern for pattern in patterns if is_within_glob(pattern, path)), None)

    def to_json(self) -> str:
        """Serialize the policy in the format of `.probe.json`."""
        return self.model_dump_json(indent=2, exclude_none=True) + "\n"
