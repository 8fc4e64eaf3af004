"""Judges stored runs."""

from collections.abc import Callable, Sequence

from ...backend import Project
from ...backend.system.paths import StrPath
from ...contract import Run, TrialResult
from ...contract.events import EventHandler, ignore_event
from ...judge.judge_run import JudgeOutcome, judge_stored_run


def _ignore_trial(result: TrialResult, run: Run, trial_count: int) -> None:
    pass


def judge(
    run: str = "latest",
    *,
    judges: Sequence[str] = (),
    force: bool = False,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
    on_trial: Callable[[TrialResult, Run, int], None] = _ignore_trial,
) -> JudgeOutcome:
    """Have a model judge a run's stored traces, like `evals judge`. Starts no agent.

    Args:
        run: A run id or "latest".
        judges: Judge models, as "provider/model" or "claude-code:MODEL". Defaults to the run's or the profile's.
        force: Also judge trials that this judge version has already judged.
        root: The project directory.
        on_event: Receives progress events.
        on_trial: Receives each judged result, its run, and the total number of trials to judge.
    """
    models = [judges] if isinstance(judges, str) else judges
    return judge_stored_run(Project.find(root), run, judges=models, force=force, on_event=on_event, on_trial=on_trial)
