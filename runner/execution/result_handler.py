"""The interface through which a judge processes results during a run, without the runner importing it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from ...backend import Store
from ...contract import Run, TrialResult
from ...contract.events import EventHandler

type TrialHandler = Callable[[TrialResult], None]


class ResultHandler(Protocol):
    """Receives the graded result of each trial, and passes its final result to a `TrialHandler`."""

    @property
    def stopped_judges(self) -> dict[str, str]:
        """The models whose provider kept failing, with the last failure of each."""
        ...

    def has_failed(self) -> bool:
        """Return whether the handler has failed, in which case no further trial starts."""
        ...

    def mark_pending(self, result: TrialResult) -> TrialResult:
        """Return `result` as it must be stored until the handler has processed it."""
        ...

    def start_workers(self) -> AbstractContextManager[None]:
        """Process the submitted results. Exiting waits for all of them."""
        ...

    def process_stored_results(self, on_event: EventHandler, should_stop: Callable[[], bool]) -> None:
        """Process the stored pending results, as if they were submitted, until `should_stop` returns True."""
        ...

    def submit_result(self, result: TrialResult) -> None:
        """Queue `result`, the last attempt of a trial."""
        ...


type ResultHandlerFactory = Callable[[Store, Run, TrialHandler], ResultHandler]


class PassThroughHandler:
    """The `ResultHandler` of a run without a judge. It passes each result to `on_trial` unchanged."""

    def __init__(self, on_trial: TrialHandler) -> None:
        self._on_trial = on_trial
        self.stopped_judges: dict[str, str] = {}

    def has_failed(self) -> bool:
        return False

    def mark_pending(self, result: TrialResult) -> TrialResult:
        return result

    def start_workers(self) -> AbstractContextManager[None]:
        return nullcontext()

    def process_stored_results(self, on_event: EventHandler, should_stop: Callable[[], bool]) -> None:
        pass

    def submit_result(self, result: TrialResult) -> None:
        self._on_trial(result)
