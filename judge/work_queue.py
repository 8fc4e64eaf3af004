"""Judge trials concurrently on a background thread, and save each judgement when it arrives."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Self

from ..backend.storage.store import Store
from ..contract import Judgement, TrialResult, UsageError, with_judgement
from .config import JudgeConfig
from .judge_input import build_judge_input
from .panel import Panel

type ResultCallback = Callable[[TrialResult], None]


class JudgeQueue:
    """A context manager that judges the submitted trials.

    A normal exit waits for all of them. An exception, including `KeyboardInterrupt`, cancels the remaining ones.

    Args:
        config: The judge's configuration.
        store: The source of traces and the destination of results.
        run_id: The run that the trials belong to.
        environ: The source of the models' keys and URLs.
    """

    def __init__(self, config: JudgeConfig, store: Store, run_id: str, environ: Mapping[str, str]) -> None:
        self._config = config
        self._store = store
        self._run_id = run_id
        self._panel = Panel(config, environ)
        # None marks the end of the input.
        self._queue: asyncio.Queue[tuple[TrialResult, ResultCallback, Callable[[], bool]] | None] = asyncio.Queue()
        self._finished = threading.Event()
        self._error: BaseException | None = None
        self.kept_count = 0
        """The number of trials that kept their earlier verdict because the judge was unavailable."""

    @property
    def stopped_models(self) -> dict[str, str]:
        """See `Panel.stopped_models`."""
        return self._panel.stopped_models

    @property
    def has_failed(self) -> bool:
        """Whether the background thread ended with an exception."""
        return self._error is not None

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._run_workers())
        threading.Thread(target=self._run_loop, daemon=True).start()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self._schedule_callback(lambda: self._queue.put_nowait(None))
                self._finished.wait()
        finally:
            self._schedule_callback(self._task.cancel)
            self._finished.wait()
        if self._error and error_type is None:
            raise self._error

    def submit_result(
        self, result: TrialResult, on_judged: ResultCallback, *, should_skip: Callable[[], bool] = lambda: False
    ) -> None:
        """Queue a result from any thread.

        Args:
            result: The result to judge.
            on_judged: Called on the background thread after the result is saved.
            should_skip: Called before the first request. If it returns True, the result stays unjudged.
        """
        if self._error:
            raise self._error
        self._schedule_callback(lambda: self._queue.put_nowait((result, on_judged, should_skip)))

    def _schedule_callback(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # The event loop is already closed.
            self._loop.call_soon_threadsafe(callback)

    def _run_loop(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                try:
                    runner.get_loop().run_until_complete(self._task)
                finally:
                    runner.run(self._panel.close())
        except asyncio.CancelledError:
            pass
        except ExceptionGroup as group:
            self._error = group.exceptions[0]
        except BaseException as error:
            self._error = error
        finally:
            self._finished.set()

    async def _run_workers(self) -> None:
        async with asyncio.TaskGroup() as workers:
            for _ in range(self._config.settings.concurrency):
                workers.create_task(self._run_worker())

    async def _run_worker(self) -> None:
        while entry := await self._queue.get():
            result, on_judged, should_skip = entry
            if should_skip():
                continue
            judgement = await self._judge_result(result)
            judged_result = with_judgement(result, judgement)
            if judgement.is_final or not _would_lose_decision(result, judged_result):
                self._store.save_results(self._run_id, [judged_result])
            else:
                self.kept_count += 1
                if result.judgement is None:  # The stored grading is the placeholder for a pending judgement.
                    self._store.save_results(self._run_id, [result])
            on_judged(judged_result)
        self._queue.put_nowait(None)  # Pass the end marker to the next worker.

    async def _judge_result(self, result: TrialResult) -> Judgement:
        try:
            judge_input = build_judge_input(self._store, result, self._config.settings.inputs, self._config.redactor)
        except UsageError as error:  # A corrupt trace must not stop the other trials from being judged.
            return Judgement(reason=f"the judge is unavailable: {error}", version=self._config.version)
        return await self._panel.judge_session(judge_input)


def _would_lose_decision(previous: TrialResult, current: TrialResult) -> bool:
    """Return whether saving `current` would replace the final judgement or the decided verdict of `previous`."""
    has_final_judgement = previous.judgement is not None and previous.judgement.is_final
    return has_final_judgement or (previous.passed is not None and current.passed is None)
