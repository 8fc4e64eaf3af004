"""Configure the judges of a run, and check that their models are reachable."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..backend.redaction import Redactor
from ..backend.storage.store import Store
from ..backend.suites.models import Suite, Task
from ..backend.suites.settings import VariableOverrides
from ..contract import Run
from ..contract.spec.profile import GENERIC_FIX_AREAS
from .clients.factory import check_model_access, validate_model_ids
from .config import JudgeConfig
from .pending import PendingJudgements
from .stored_settings import parse_judge_settings, serialize_judge_settings


class JudgeScope(NamedTuple):
    """A judge, the environment that locates its models, and the ids of the scenarios that it judges."""

    config: JudgeConfig
    environ: Mapping[str, str]
    scenarios: set[str]

    def find_pending(self, store: Store, run: Run, *, force: bool = False) -> PendingJudgements:
        """Classify this scope's trials of `run` in `store`. With `force`, no stored judgement is reused."""
        pending = PendingJudgements.from_store(store, run.id, self.config.version, force=force)
        groups = ([result for result in group if result.scenario in self.scenarios] for group in pending)
        return PendingJudgements(*groups)


class JudgePlanner:
    """The judge's part of planning a run. The API passes it to the runner, which does not import this package."""

    def load_settings(self, suite: Suite) -> dict[str, Any] | None:
        """Return the `judge` settings of `suite` as a run stores them. Raises `UsageError` if they are invalid."""
        return serialize_judge_settings(suite.profile, suite.profile_file)

    def prepare_scopes(
        self, run: Run, tasks: Sequence[Task], redactor: Redactor, environ: Mapping[str, str], *, dry_run: bool
    ) -> tuple[list[JudgeScope], list[str]]:
        """Return the scopes of a planned run, and the errors that prevent judging it.

        With `dry_run`, only the model ids are validated. For the other arguments see `build_judge_scopes`.
        """
        errors = list(validate_model_ids(run.judges or ()))
        if errors or dry_run:
            return [], errors
        scopes = build_judge_scopes(run, tasks, redactor, environ)
        return scopes, check_judge_scopes(scopes)


def build_judge_config(run: Run, redactor: Redactor, models: Sequence[str] = ()) -> JudgeConfig:
    """Build a judge from the settings stored with `run`, and `redactor`. `models` overrides the run's judges."""
    fix_areas = GENERIC_FIX_AREAS if run.fix_areas is None else run.fix_areas
    subject_kind = run.subject_kind or "any"
    return JudgeConfig(models or run.judges or (), parse_judge_settings(run), fix_areas, subject_kind, redactor)


def build_judge_scopes(
    run: Run, tasks: Sequence[Task], redactor: Redactor, environ: Mapping[str, str]
) -> list[JudgeScope]:
    """Group the scenarios of a run by their judge. There is one scope, unless scenarios specify their own judges.

    Args:
        run: The run.
        tasks: The local tasks. Only they may override `environ`, because a run may come from another machine and must
            not redirect a request.
        redactor: Redacts everything that is sent to or received from a model.
        environ: The source of the models' keys and URLs.
    """
    if run.scenario_judges is None:
        return [JudgeScope(build_judge_config(run, redactor), environ, set(run.scenarios))]
    overrides_by_scenario = {task.scenario.id: task.settings.judge_environment for task in tasks}
    groups: dict[tuple[tuple[str, ...], VariableOverrides], set[str]] = {}
    for scenario in filter(run.should_judge, run.scenarios):
        models = (run.scenario_judges[scenario],) if run.uses_scenario_judges else ()
        overrides = overrides_by_scenario.get(scenario, ())
        groups.setdefault((models, overrides), set()).add(scenario)
    return [
        JudgeScope(build_judge_config(run, redactor, models), {**environ, **dict(overrides)}, scenarios)
        for (models, overrides), scenarios in groups.items()
    ]


def check_judge_scopes(scopes: Iterable[JudgeScope]) -> list[str]:
    """Return the distinct errors of `check_judge_models` for all `scopes`."""
    return list(dict.fromkeys(error for scope in scopes for error in check_judge_models(scope.config, scope.environ)))


def check_judge_models(config: JudgeConfig, environ: Mapping[str, str]) -> list[str]:
    """Return the reasons why the models of `config` cannot be called with `environ`. No tokens are used."""
    if errors := list(validate_model_ids(config.all_models)):
        return errors
    return [
        config.redactor.redact_text(f"judge {model}: {error}")
        for model in config.all_models
        for error in check_model_access(model, environ)
    ]
