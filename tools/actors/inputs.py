"""The inputs of the two Actors. Each `input_schema.json` describes the same fields for the Apify Console."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, ValidationError

from ...contract import UsageError, is_object
from ...contract.base import Spec

# These variables hold the Actor's token, the key to its secret inputs, and an API URL that only the platform can reach.
_PLATFORM_PREFIXES = ("APIFY_", "ACTOR_", "CRAWLEE_")

type Variables = dict[Annotated[str, StringConstraints(pattern=r"^\w+$")], str]


class ActorInput(Spec):
    """The fields that both Actors take."""

    suite: str | None = None
    judges: list[str] = []
    repository: str | None = None
    revision: str = "HEAD"
    folder: str = "."
    git_token: str | None = None
    anthropic_api_key: str | None = None
    openai_api_key: str | None = None
    secrets: Variables = {}
    variables: Variables = {}
    history_store: str = "trace-evals-history"
    history_days: int = Field(90, ge=0)
    report_store: str = "trace-evals-reports"
    slack: bool = False

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """Validate the Actor's JSON input `data`. Raises UsageError, which names each invalid field."""
        if is_object(data):
            # A field that was cleared in the Console arrives empty.
            data = {key: value.strip() if isinstance(value, str) else value for key, value in data.items()}
            data = {key: value for key, value in data.items() if value not in (None, "")}
        try:
            return cls.model_validate({} if data is None else data)
        except ValidationError as error:
            # Omit the values, which may be secrets.
            problems = [
                f"{'.'.join(map(str, ['input', *detail['loc']]))}: {detail['msg']}" for detail in error.errors()
            ]
            raise UsageError(*problems) from None

    def get_api_keys(self) -> dict[str, str | None]:
        """Return the API keys in the input, by environment variable name."""
        return {"ANTHROPIC_API_KEY": self.anthropic_api_key, "OPENAI_API_KEY": self.openai_api_key}

    def build_environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Return the environment for `evals`: `inherited` without platform variables, plus the input's variables."""
        keys = {name: key for name, key in self.get_api_keys().items() if key}
        return remove_platform_variables(inherited) | self.variables | self.secrets | keys


class RunnerInput(ActorInput):
    """The input of the runner Actor."""

    rehearse: bool = True
    live: bool = False
    agents: list[str] = []
    no_judge: bool = False
    repeats: int | None = None
    max_cost: float | None = Field(None, gt=0)
    concurrency: int | None = None
    owners: list[str] = []
    subjects: list[str] = []
    tags: list[str] = []
    scenarios: list[str] = []
    limit: int | None = None
    series: str | None = None
    sandbox: Literal["auto", "none"] | None = None
    apify_token: str | None = None

    def get_api_keys(self) -> dict[str, str | None]:
        return super().get_api_keys() | {"APIFY_TOKEN": self.apify_token}


class JudgeInput(ActorInput):
    """The input of the judge Actor."""

    run: str = "latest"
    export_record: str | None = None


def remove_platform_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Return a copy of `environ` without the Apify platform's variables."""
    return {name: value for name, value in environ.items() if not name.startswith(_PLATFORM_PREFIXES)}
