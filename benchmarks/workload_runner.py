"""Runs each tool's commands on one copy of the workload, and verifies that the tool reports the expected passes."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from timing import EVALS_EXECUTABLE, LOG_FILE_NAME, Timing, time_command

BENCHMARKS_DIRECTORY = Path(__file__).resolve().parent
PEERS = ("pydantic-evals", "Inspect", "xargs")
API_SCRIPT = """\
from trace_evals.tools import api
print(api.run('bench', concurrency=8).summary.counts['pass'], 'passed')"""
FRAME_SCRIPT = """\
from trace_evals.report import trials
print(trials(run='latest').passed.sum(), 'passed')"""
INSPECT_FRAME_SCRIPT = """\
from inspect_ai.analysis import samples_df
print((~samples_df('logs').score_checks.str.contains('false')).sum(), 'passed')"""


class WorkloadRunner:
    """Times trace-evals and its peers on one generated workload.

    Args:
        parent_directory: Where workloads are generated. An existing workload of the same size is reused.
        scenario_count: The size of the workload.
        peer_python: A Python interpreter that has the packages in `peers.txt`.
        wait_seconds: How long the trace-evals agent sleeps in each trial.
    """

    def __init__(
        self, parent_directory: Path, scenario_count: int, peer_python: Path, *, wait_seconds: float = 0
    ) -> None:
        self.directory = parent_directory / f"{scenario_count}-{wait_seconds}"
        self.data_directory = self.directory / ".evals"
        self.scenario_count = scenario_count
        self._pass_count = scenario_count - scenario_count // 10
        self._peer_python = str(peer_python)
        self._inspect_executable = str(peer_python.with_name("inspect"))
        if not self.directory.exists():
            # Generate in a subprocess, because on Linux a child inherits its parent's peak memory.
            arguments = [self.directory, str(scenario_count), str(wait_seconds)]
            subprocess.run([sys.executable, BENCHMARKS_DIRECTORY / "workload.py", *arguments], check=True)
            shutil.copy(BENCHMARKS_DIRECTORY / "peer_inspect.py", self.directory)

    def time_run(self, *, concurrency: int = 8, repeats: int = 1, data_directory: Path | None = None) -> Timing:
        """Time `evals run --no-report`, on an empty local store unless `data_directory` names another one."""
        shutil.rmtree(self.data_directory, ignore_errors=True)
        options = ("--concurrency", str(concurrency), "--repeats", str(repeats), "--no-report")
        return self._time_evals("run", *options, repeats=repeats, data_directory=data_directory)

    def time_run_with_report(self) -> Timing:
        shutil.rmtree(self.data_directory, ignore_errors=True)
        return self._time_evals("run")

    def time_api_run(self) -> Timing:
        shutil.rmtree(self.data_directory, ignore_errors=True)
        return self._time_script(sys.executable, "-c", API_SCRIPT)

    def time_help(self) -> Timing:
        return self._time_command([EVALS_EXECUTABLE, "--help"])

    def time_recheck(self) -> Timing:
        return self._time_evals("recheck")

    def time_frame(self) -> Timing:
        return self._time_script(sys.executable, "-c", FRAME_SCRIPT)

    def time_pydantic_run(self) -> Timing:
        # pydantic-evals loads JSON much faster than YAML.
        script = str(BENCHMARKS_DIRECTORY / "peer_pydantic_evals.py")
        return self._time_script(self._peer_python, script, "dataset.json")

    def time_pydantic_import(self) -> Timing:
        return self._time_command([self._peer_python, "-c", "import pydantic_evals"])

    def time_xargs(self) -> Timing:
        return self._time_command(["xargs", "-a", "files.txt", "-P8", "-n1", "cat"])

    def time_inspect_run(self) -> Timing:
        shutil.rmtree(self.directory / "logs", ignore_errors=True)
        options = ["--model", "none", "--max-samples", "8", "--max-subprocesses", "8", "--display", "none"]
        timing = self._time_command([self._inspect_executable, "eval", "peer_inspect.py", *options])
        self._verify_inspect_log(self._find_inspect_log())
        return timing

    def time_inspect_score(self) -> Timing:
        (self.directory / "scored.eval").unlink(missing_ok=True)
        options = ["--action", "overwrite", "--output-file", "scored.eval", "--display", "none"]
        timing = self._time_command([self._inspect_executable, "score", self._find_inspect_log(), *options])
        self._verify_inspect_log("scored.eval")
        return timing

    def time_inspect_frame(self) -> Timing:
        return self._time_script(self._peer_python, "-c", INSPECT_FRAME_SCRIPT)

    def _time_command(
        self, argv: list[str], expected_output: str = "", *, exit_code: int = 0, data_directory: Path | None = None
    ) -> Timing:
        env = {"EVALS_HOME": str(data_directory or self.data_directory), "XDG_DATA_HOME": str(self.directory / "data")}
        timing = time_command(argv, self.directory, env=env, exit_code=exit_code)
        output = (self.directory / LOG_FILE_NAME).read_text()
        if expected_output and not re.search(rf"(?<![\d,]){re.escape(expected_output)}", output):
            raise SystemExit(f"{argv} did not print '{expected_output}':\n{output[-2000:]}")
        return timing

    def _time_evals(self, *arguments: str, repeats: int = 1, data_directory: Path | None = None) -> Timing:
        expected_rate = f"{self._pass_count * repeats:,}/{self.scenario_count * repeats:,} ="
        exit_code = 1 if self._pass_count < self.scenario_count else 0
        argv = [EVALS_EXECUTABLE, *arguments]
        return self._time_command(argv, expected_rate, exit_code=exit_code, data_directory=data_directory)

    def _time_script(self, *argv: str) -> Timing:
        """Time a script that prints "<count> passed"."""
        return self._time_command(list(argv), f"{self._pass_count} passed")

    def _verify_inspect_log(self, log_path: str) -> None:
        self._time_script(self._peer_python, "peer_inspect.py", log_path)

    def _find_inspect_log(self) -> str:
        (log_path,) = self.directory.glob("logs/*.eval")
        return str(log_path)
