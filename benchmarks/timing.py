"""Whole-process timing and peak memory measurement."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

EVALS_EXECUTABLE = str(Path(sys.executable).with_name("evals"))
LOG_FILE_NAME = "output.log"


@dataclass(frozen=True)
class Timing:
    """The wall time and peak resident memory of one process."""

    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.peak_mb:.0f} MB)"


def time_command(argv: list[str], cwd: Path, *, env: dict[str, str] | None = None, exit_code: int = 0) -> Timing:
    """Run a command and measure it. Its stdout and stderr are written to `LOG_FILE_NAME` in `cwd`.

    Args:
        argv: The command.
        cwd: The working directory.
        env: Variables to add to the environment.
        exit_code: The expected exit code. Any other code ends the benchmark.
    """
    # An installed package has cached bytecode, so a checkout must be allowed to write its own.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (env or {})
    # On Linux a child inherits its parent's peak memory, so reset the peak of this process.
    Path("/proc/self/clear_refs").write_text("5")
    log_path = cwd / LOG_FILE_NAME
    with log_path.open("wb") as log:
        start_time = time.perf_counter()
        process = subprocess.Popen(argv, cwd=cwd, env=env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != exit_code:
        raise SystemExit(f"{argv} exited with code {process.returncode}:\n{log_path.read_text()[-2000:]}")
    return Timing(seconds, usage.ru_maxrss / 1024)


def measure_medians(benchmarks: dict[str, Callable[[], Timing]], rounds: int) -> dict[str, Timing]:
    """Return the median time and highest peak memory of each of `benchmarks` over `rounds` rounds.

    The benchmarks are interleaved, so that transient system load affects all of them equally.
    """
    samples: dict[str, list[Timing]] = {name: [] for name in benchmarks}
    for _ in range(rounds):
        for name, run_benchmark in benchmarks.items():
            samples[name].append(run_benchmark())
    return {
        name: Timing(
            seconds=statistics.median(timing.seconds for timing in timings),
            peak_mb=max(timing.peak_mb for timing in timings),
        )
        for name, timings in samples.items()
    }
