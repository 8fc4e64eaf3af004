"""Runs `verify` commands, and determines whether a program that one of them lacks is the agent's fault."""

import os
import re
import shlex
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from ...backend.sandbox.base import SANDBOX_HOME
from ...contract import ProcessRecord
from .command_paths import split_words
from .context import Trial

_NOT_FOUND_EXIT_CODE = 127
_LOOKUP_LOG_NAME = ".evals-missing-programs"
_MAX_LOOKUP_LOG_BYTES = 2**16
# The handler is not exported, so it does not run for the commands of a script that the agent wrote.
_NOT_FOUND_HANDLER = (
    """command_not_found_handle() {{ printf '%s\\t%s\\n' "$1" "$PATH" >>{log}; """
    """echo "$1: command not found" >&2; return 127; }}; """
)
_EXEC_ERROR = re.compile(
    r"^(?:(?:\S*/)?(?:env|nice|nohup|stdbuf|timeout|xargs)|/\S*sh: (?:line )?\d+(?:: exec)?): "
    r"(?:failed to run command )?['\u2018]?([^\s'\u2019]+)['\u2019]?: (?:No such file|not found)",
    re.MULTILINE,
)


class Verifier:
    """Runs the `verify` commands of `trial`. Create it before the agent starts, because it copies HOME."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._home = trial.home
        if not trial.task.settings.uses_plain_shell:
            self._home = trial.create_directory("verify-home")
            shutil.copytree(trial.home, self._home, symlinks=True, ignore=_list_special_files, dirs_exist_ok=True)

    def run_command(self, command: str, timeout_seconds: float | None) -> ProcessRecord:
        """Run `command` for at most `timeout_seconds`, or else for the scenario's `timeoutSecs`."""
        trial = self._trial
        visible_home = SANDBOX_HOME if trial.sandbox_kind else self._home
        handler = _NOT_FOUND_HANDLER.format(log=shlex.quote(f"{visible_home}/{_LOOKUP_LOG_NAME}"))
        process = trial.run_suite_command(
            command, timeout_seconds, preamble=handler + trial.strict_mode_preamble, home=self._home
        )
        lookups = self._pop_failed_lookups()
        if process.exit_code == _NOT_FOUND_EXIT_CODE:
            lookups += ((name, trial.env.get("PATH", "")) for name in _EXEC_ERROR.findall(process.stderr))
        words = set(split_words(command))
        names = {name for name, search_path in lookups if name in words and not self._is_agent_work(name, search_path)}
        if names or process.exit_code == _NOT_FOUND_EXIT_CODE:
            process.missing_programs = sorted(names)
        return process

    def _pop_failed_lookups(self) -> list[tuple[str, str]]:
        """Return the name and the PATH of each command that the shell did not find."""
        log_path = Path(self._home, _LOOKUP_LOG_NAME)
        content = ""
        with suppress(OSError):
            if stat.S_ISREG(log_path.lstat().st_mode):
                with log_path.open(errors="replace") as file:
                    content = file.read(_MAX_LOOKUP_LOG_BYTES)
            log_path.unlink()
        return [(name, path) for name, _, path in (line.partition("\t") for line in content.splitlines())]

    def _is_agent_work(self, program: str, search_path: str) -> bool:
        """Return whether `program` was looked up in a directory that the agent could have installed it in."""
        trial = self._trial
        host_directories = trial.base_env.get("PATH", "").split(os.pathsep)
        locations = [program] if "/" in program else set(search_path.split(os.pathsep)).difference(host_directories)
        trial_directories = (trial.workdir, trial.home, "/run/")
        return any(not os.path.isabs(path) or path.startswith(trial_directories) for path in locations)


def _list_special_files(directory: str, names: list[str]) -> list[str]:
    """Return the sockets and named pipes, which a server from `setup` may have created."""
    return [name for name in names if Path(directory, name).is_socket() or Path(directory, name).is_fifo()]
