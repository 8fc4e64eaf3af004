"""A temporary project that tests drive through the installed `evals` command."""

import json
import os
import re
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

from .fork_server import run_cli_in_fork

EVALS_EXECUTABLE = str(Path(sys.executable).with_name("evals"))
INHERITED_VARIABLES = ("PATH", "CI", "TMPDIR")
DONE_CHECKS = [{"type": "answer.contains", "value": "done"}]
_CLI_TIMEOUT_SECONDS = 180
# The interpreter reads these variables only at start-up, so they have no effect in a fork.
_STARTUP_VARIABLE_PATTERN = re.compile(r"PYTHON|LC_|LANG$|TZ$")


@dataclass
class CliResult:
    """The exit code and output of one `evals` command."""

    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def verdicts(self):
        return [trial["verdict"] for trial in self.json["trials"]]

    @property
    def trial(self):
        """The run's only trial."""
        (trial,) = self.json["trials"]
        return trial


class Project:
    """A project in the new directory `root`. Variables in `env` are added to the environment of each command."""

    def __init__(self, root):
        self.root = root
        self.env = {}
        root.mkdir(parents=True)

    def write_file(self, name, content):
        """Write `content` to the file `name` and return its path. A string is dedented; anything else becomes JSON."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(textwrap.dedent(content))
        else:
            path.write_text(json.dumps(content, indent=1, ensure_ascii=False))
        return path

    def write_suite(self, *scenarios, agent=None, format="text", subject="thing", **profile):
        """Write the suite `demo`.

        Args:
            scenarios: Overrides of a default scenario that expects the answer "done". Ids default to s1, s2 and so on.
            agent: The command of the agent `mine`.
            format: The agent's output format.
            subject: The subject of the scenarios.
            profile: Other keys of the profile.
        """
        agents = {"agents": [{"name": "mine", "command": agent, "format": format}]} if agent else {}
        self.write_file("profiles/demo.yaml", {"name": "demo", **agents, **profile})
        complete_scenarios = [
            {"id": f"s{number}", "prompt": "Do it.", "checks": DONE_CHECKS, **scenario}
            for number, scenario in enumerate(scenarios or [{}], 1)
        ]
        self.write_file("scenarios/demo/team/thing.yaml", {"subject": subject, "scenarios": complete_scenarios})

    def write_script(self, source, name="agent.py"):
        """Write the Python script `source` to the file `name`, and return the argv that runs it."""
        return [sys.executable, str(self.write_file(name, source))]

    def start_cli(self, *arguments, **popen_options):
        """Start `evals` with `arguments`, and return its `Popen`."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | popen_options
        argv = [EVALS_EXECUTABLE, *map(str, arguments)]
        return subprocess.Popen(argv, cwd=self.root, env=os.environ | self.env, text=True, **options)

    def run_cli(self, *arguments):
        """Run `evals` with `arguments` in a new interpreter, and assert that it prints no traceback."""
        process = self.start_cli(*arguments)
        try:
            stdout, stderr = process.communicate(timeout=_CLI_TIMEOUT_SECONDS)
        finally:
            process.kill()
        assert "Traceback" not in stderr, stderr
        return CliResult(process.returncode, stdout, stderr)

    def run_suite(self, *arguments):
        """Run `evals run --json` with `arguments`."""
        return self._run_preloaded_cli("run", "--json", *arguments)

    def read_traces(self, run="latest"):
        """Return the trace of each trial of `run`, as `evals show --json --traces` prints it."""
        result = self._run_preloaded_cli("show", run, "--json", "--traces")
        return [trial["trace"] for trial in result.json["trials"]]

    def _run_preloaded_cli(self, *arguments):
        """Like `run_cli`, but in a fork that has already imported the library, where the environment allows it."""
        env = os.environ | self.env
        if any(map(_STARTUP_VARIABLE_PATTERN.match, env)):
            return self.run_cli(*arguments)
        result = CliResult(*run_cli_in_fork([*map(str, arguments)], self.root, env, _CLI_TIMEOUT_SECONDS))
        assert "Traceback" not in result.stderr, result.stderr
        return result


def wait_until(condition, timeout_seconds=30, poll_interval_seconds=0.02):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout_seconds} s"
        time.sleep(poll_interval_seconds)
    return value
