"""The directories, environment variables and processes of one attempt."""

import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from typing import Self

from ...backend import BoundedBuffer, Launch, ProcessResult, Sandbox, Task, run_process
from ...backend.langfuse.settings import LANGFUSE_KEY_VARIABLES
from ...backend.process.reaper import SETUP_VARIABLE, TRACE_ID_VARIABLE
from ...backend.process.runner import OutputSink
from ...backend.sandbox.base import Mount
from ...contract import EvalsError, FaultKind, ProcessRecord, Step, dump_canonical_json, map_strings
from ...contract.parsing.placeholders import (
    ESCAPE_PLACEHOLDERS,
    expand_variables,
    fill_arguments,
    fill_command,
    fill_text,
    make_resolver,
)
from ..transcripts.limits import MAX_TEXT_BYTES
from .call_log import McpCallLog
from .confinement import LIVE_HINT, withhold_secrets
from .fixtures import install_fixture
from .run_context import RunContext
from .servers import build_grants

MAX_STDERR_BYTES = 2**20
_SHELL = shutil.which("bash") or shutil.which("bash", path=os.defpath) or "/bin/sh"
_STRICT_MODE = "set -e; " if _SHELL == "/bin/sh" else "set -e -o pipefail; "
_AGENT_HOME_VARIABLE = "EVALS_AGENT_HOME"
_SANDBOX_AGENT_HOME = Path("/run/agent-home")
_SETUP_LOG_NAME = ".evals-setup.log"
_TAIL_LINE_COUNT = 3
_MAX_TAIL_LINE_LENGTH = 1000


class TrialFault(EvalsError):
    """The harness or a platform failed, so the attempt is `inconclusive`.

    Args:
        kind: The component that failed, such as `"provider"` or `"setup"`.
        message: The reason, which is stored in the trace.
    """

    def __init__(self, kind: FaultKind, message: str) -> None:
        super().__init__(message)
        self.kind: FaultKind = kind


def build_shell_argv(command: str) -> list[str]:
    """Return the argument vector that runs `command` in bash, or in sh if bash is not installed."""
    return [_SHELL, "-c", command]


def format_output_tail(output: str) -> str:
    """Format the last lines of `output` as a suffix for an error message. Return "" if there are none."""
    last_lines = output.strip().splitlines()[-_TAIL_LINE_COUNT:]
    lines = [line for line in last_lines if len(line) < _MAX_TAIL_LINE_LENGTH]
    return f": {' | '.join(lines)}" if lines else ""


class Trial:
    """The environment of one attempt, which agents and collectors receive.

    Entering the context creates the attempt's directories. Exiting kills its processes and removes the directories.

    Args:
        run_context: The state that all trials of the run share.
        task: The task to attempt.
        trace_id: The id of the attempt's trace.
        number: The repeat number, starting at 1.
        sandboxed: Whether the agent's processes, and so all commands, run in the run's sandbox, if it has one.
        confined: Whether commands and stdio servers run in a sandbox without network access and secrets.
        agent_commands: The agent's command and the values of its variables. The sandbox shows the code that they name.

    Attributes:
        workdir: The working directory of the agent.
        home: The `HOME` directory of the agent.
        base_env: The environment variables that every process of the trial receives.
        env: `base_env` plus the `env` of the profile and the scenario.
        sandbox: The agent's sandbox, if it has one.
        sandbox_kind: The kind of sandbox that the trial's commands run in, if any.
        mcp_urls: The MCP proxy's URL for each server name.
        call_log: The calls that the MCP proxy observed.
        reported_steps: The steps that the agent has reported so far.
        has_invalid_solution: Set by a reference agent when its fault is an error in the scenario's `solution`.
    """

    def __init__(
        self,
        run_context: RunContext,
        task: Task,
        trace_id: str,
        number: int,
        *,
        sandboxed: bool,
        confined: bool = False,
        agent_commands: tuple[str, ...] = (),
    ) -> None:
        self.run_context = run_context
        self.task = task
        self.id = trace_id
        self.number = number
        self.case = task.resolve_case(trace_id)
        self.scenario = self.case.scenario
        self.grants = build_grants(self.case)
        self.is_confined = confined
        self._provider = run_context.sandboxes if sandboxed or confined else None
        self.sandbox_kind = self._provider.kind if self._provider else None
        self.sandbox = None
        if self._provider and sandboxed:
            self.sandbox = self._provider.get_sandbox(self._provider.get_agent_view(agent_commands), confined=confined)
        self._used_sandboxes: set[Sandbox] = set()
        self.strict_mode_preamble = "" if task.settings.uses_plain_shell else _STRICT_MODE
        self.mcp_urls: dict[str, str] = {}
        self.call_log = McpCallLog()
        self.reported_steps: list[Step] = []
        self.has_invalid_solution = False

        workspace = f"{run_context.temp_directory}/{trace_id}"
        self.workdir = str(task.settings.working_directory or workspace)
        self.home = f"{workspace}-home"
        self._sandbox_tmp = f"{workspace}-tmp"
        self._directories = [workspace, self.home]
        if self._provider:
            self._directories.append(self._sandbox_tmp)

        self._network_id: int | None = None
        self._network_stack: ExitStack | None = None
        self._placeholder_values = ESCAPE_PLACEHOLDERS | {
            "root": str(run_context.suite.root),
            "scenario": self.scenario.id,
            "trialId": trace_id,
            "workdir": self.workdir,
        }
        self._resolve_placeholder = make_resolver(self._placeholder_values)
        if b"{{" in task.spec and not self.case.has_verbatim_prompt:
            prompts = {key: getattr(self.scenario, key) for key in ("prompt", "follow_ups", "system_prompt")}
            self.scenario = self.scenario.model_copy(update=map_strings(prompts, self.fill_placeholders))
        self.base_env = self._build_base_env()
        self._suite_env = self.case.profile.env | self.scenario.env
        self.env = self.base_env | self.expand_env(withhold_secrets(self._suite_env) if confined else self._suite_env)

    def __enter__(self) -> Self:
        for directory in self._directories:
            self.run_context.directory_pool.acquire_directory(directory)
        self._processes = self.run_context.reaper.begin_trial(self.id)
        return self

    def __exit__(self, *_: object) -> None:
        for sandbox in self._used_sandboxes:
            sandbox.end_trial(self._sandbox_tmp)
        if self._network_stack:
            self._network_stack.close()
        has_no_orphans = self.run_context.reaper.end_trial(self._processes)
        for directory in self._directories:
            self.run_context.directory_pool.release_directory(directory, reusable=has_no_orphans)

    def _build_base_env(self) -> dict[str, str]:
        context = self.run_context
        if not self.task.settings.inherits_environment:
            return {**context.base_env, "HOME": self.home, TRACE_ID_VARIABLE: self.id}
        inherited = {name: value for name, value in context.environ.items() if name not in LANGFUSE_KEY_VARIABLES}
        return {**inherited, TRACE_ID_VARIABLE: self.id, **context.owner_env}

    def list_current_steps(self) -> list[Step]:
        """Return the steps so far. The MCP proxy's calls are included if the agent has reported no call."""
        steps = list(self.reported_steps)
        return steps if any(step.kind == "call" for step in steps) else [*steps, *self.call_log.calls]

    def fill_placeholders(self, text: str) -> str:
        """Replace `{{root}}`, `{{scenario}}`, `{{trialId}}` and `{{workdir}}` in `text`."""
        return fill_text(text, self._resolve_placeholder) if "{{" in text else text

    def fill_command_placeholders(self, command: str) -> str:
        """Replace the placeholders in the shell command `command` with quoted values."""
        return fill_command(command, self._resolve_placeholder)

    def build_agent_argv(self, command: str | list[str], prompt: str) -> list[str]:
        """Return the argv of a shell or argv `command`, with its placeholders replaced and `prompt` as `{{prompt}}`."""
        resolve = make_resolver(self._placeholder_values | {"prompt": prompt})
        if isinstance(command, str):
            return build_shell_argv(fill_command(command, resolve))
        return fill_arguments(command, resolve)

    def expand_env(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return `env` with the placeholders and `${VAR}` references in its values replaced."""
        environ = self.run_context.environ
        return {name: expand_variables(value, environ, self.fill_placeholders) for name, value in env.items()}

    def build_mcp_config(self) -> bytes:
        """Serialize `mcp_urls` in the `mcpServers` format that most MCP clients read."""
        servers = {name: {"type": "http", "url": url} for name, url in self.mcp_urls.items()}
        return dump_canonical_json({"mcpServers": servers})

    def create_directory(self, suffix: str) -> str:
        """Return an empty directory outside the workspace, named with `suffix`. It is removed when the trial ends."""
        directory = f"{self._directories[0]}-{suffix}"
        self.run_context.directory_pool.acquire_directory(directory)
        self._directories.append(directory)
        return directory

    def end_setup(self) -> None:
        """Record that the processes started so far are not the agent's."""
        self.run_context.reaper.end_setup(self._processes)

    def kill_agent_processes(self) -> None:
        """Kill what the agent left running, so that nothing changes the workspace while evidence is collected."""
        self.run_context.reaper.kill_agent_processes(self._processes, self.workdir)

    def copy_fixtures(self) -> None:
        """Copy the task's fixtures into `workdir` and `home`. Raise `TrialFault` if that fails."""
        if directory := self.task.settings.working_directory:
            try:
                directory.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise TrialFault("setup", f"the directory {directory} could not be created: {error.strerror}") from None
        for fixture in self.task.fixtures:
            try:
                install_fixture(fixture.source, fixture.destination, workdir=self.workdir, home=self.home)
            except OSError as error:
                raise TrialFault("setup", f"the fixture {fixture.source.name} could not be copied: {error}") from None

    def run_process(
        self,
        launch: Launch,
        *,
        deadline: float,
        stdout: OutputSink,
        stderr: OutputSink,
        get_stop_reason: Callable[[], str | None] | None = None,
        keep_background_processes: bool = False,
        interruptible: bool = True,
    ) -> ProcessResult:
        """Run a process, in the sandbox if this trial has one.

        Args:
            launch: The arguments, working directory, environment and stdin of the process.
            deadline: The `time.monotonic()` value at which the process is killed.
            stdout: Receives each chunk of standard output.
            stderr: Receives each chunk of standard error.
            get_stop_reason: Polled while the process runs. Returning a reason kills the process.
            keep_background_processes: Whether sandboxed descendants keep running until the trial ends.
            interruptible: Whether an interrupt of the run kills the process.

        Raises:
            TrialFault: The process could not be started.
        """
        if self.sandbox:
            self._open_private_network(self.sandbox)
            launch = self.wrap_launch(self.sandbox, launch, keep_background_processes=keep_background_processes)
        return self._run_launch(
            self.sandbox, launch, deadline, stdout, stderr, get_stop_reason, interruptible=interruptible
        )

    def get_command_sandbox(self, commands: Sequence[str]) -> Sandbox | None:
        """Return the sandbox for a command or server of the suite, or None if it runs on the host.

        Args:
            commands: Its shell command or arguments, and the values of its variables, with their placeholders.

        Raises:
            TrialFault: The trial is confined, and the run has no sandbox.
        """
        provider = self._provider
        if provider is None:
            if self.is_confined:
                raise TrialFault("setup", "this run has no sandbox to confine a command in; pass --live")
            return None
        view = provider.build_command_view(commands, includes_external_scripts=self.is_confined)
        return provider.get_sandbox(view, confined=self.is_confined)

    def wrap_launch(
        self,
        sandbox: Sandbox,
        launch: Launch,
        *,
        home: str | None = None,
        mounts: Sequence[Mount] = (),
        keep_background_processes: bool = False,
    ) -> Launch:
        """Return a launch that runs in a sandbox with the trial's directories and its private network, if it has one.

        Args:
            sandbox: `self.sandbox`, or a result of `get_command_sandbox`.
            launch: The process.
            home: The directory to use as HOME, in place of the agent's.
            mounts: Further directories to mount.
            keep_background_processes: Whether descendants keep running until the trial ends.
        """
        self._used_sandboxes.add(sandbox)
        return sandbox.wrap_launch(
            launch,
            home=home or self.home,
            tmp=self._sandbox_tmp,
            network=self._network_id,
            keep_background_processes=keep_background_processes,
            mounts=mounts,
        )

    def _run_launch(
        self,
        sandbox: Sandbox | None,
        launch: Launch,
        deadline: float,
        stdout: OutputSink,
        stderr: OutputSink,
        get_stop_reason: Callable[[], str | None] | None = None,
        *,
        interruptible: bool = True,
    ) -> ProcessResult:
        try:
            with sandbox.supervise_launch(launch) if sandbox else nullcontext():
                return run_process(
                    launch,
                    self._processes,
                    deadline=deadline,
                    stdout=stdout,
                    stderr=stderr,
                    check_stop=get_stop_reason,
                    interrupt=self.run_context.interrupt if interruptible else None,
                )
        except OSError as error:
            raise TrialFault("setup", f"{launch.argv[0]} could not be started: {error}") from None

    def _open_private_network(self, sandbox: Sandbox) -> None:
        """Create the network that reaches only the loopback server, unless it exists or `sandbox` has the host's."""
        if self._network_id is None and not sandbox.network:
            server = self.run_context.get_loopback_server()
            self._network_stack = ExitStack()
            try:
                network = sandbox.open_private_network(server.port, server.socket_path or "")
                self._network_id = self._network_stack.enter_context(network)
            except OSError as error:
                raise TrialFault("setup", str(error)) from None

    def shell(self, command: str, *, timeout_seconds: float | None = None, interruptible: bool = True) -> ProcessRecord:
        """Run a shell command in the workspace, with the agent's access to files.

        Args:
            command: The command. Its placeholders are filled in.
            timeout_seconds: Defaults to the scenario's `timeoutSecs`.
            interruptible: Whether an interrupt of the run kills the command.

        Returns:
            The output and the exit code, which is None after a timeout.
        """
        launch = Launch(build_shell_argv(self.fill_command_placeholders(command)), self.workdir, self.env)
        sandbox = self.sandbox or self._get_shell_sandbox(command)
        if sandbox:
            launch = self.wrap_launch(sandbox, launch)
        return self._record_process(command, sandbox, launch, timeout_seconds, interruptible=interruptible)

    def run_suite_command(
        self,
        command: str,
        timeout_seconds: float | None,
        *,
        preamble: str = "",
        home: str | None = None,
        interruptible: bool = True,
    ) -> ProcessRecord:
        """Run a `verify` or `cleanup` command. Unlike the agent, it can read the project through `{{root}}`.

        Args:
            command: The command. Its placeholders are filled in.
            timeout_seconds: Defaults to the scenario's `timeoutSecs`.
            preamble: Shell code to run first.
            home: The directory to use as HOME. The agent's is then `$EVALS_AGENT_HOME`.
            interruptible: Whether an interrupt of the run kills the command.
        """
        sandbox = self._get_shell_sandbox(command)
        env = dict(self.env)
        mounts: list[Mount] = []
        if home not in (None, self.home):
            env[_AGENT_HOME_VARIABLE] = str(_SANDBOX_AGENT_HOME) if sandbox else self.home
            mounts.append(Mount(Path(self.home), _SANDBOX_AGENT_HOME, writable=True))
            if home and "HOME" not in self._suite_env:
                env["HOME"] = home
        launch = Launch(build_shell_argv(preamble + self.fill_command_placeholders(command)), self.workdir, env)
        if sandbox:
            launch = self.wrap_launch(sandbox, launch, home=home, mounts=mounts)
        return self._record_process(command, sandbox, launch, timeout_seconds, interruptible=interruptible)

    def _get_shell_sandbox(self, command: str) -> Sandbox | None:
        return self.get_command_sandbox([command, *self._suite_env.values()])

    def _record_process(
        self,
        command: str,
        sandbox: Sandbox | None,
        launch: Launch,
        timeout_seconds: float | None,
        *,
        interruptible: bool,
    ) -> ProcessRecord:
        if timeout_seconds is None:
            timeout_seconds = self.scenario.timeout_secs
        stdout = BoundedBuffer(MAX_TEXT_BYTES)
        stderr = BoundedBuffer(MAX_STDERR_BYTES)
        result = self._run_launch(
            sandbox, launch, time.monotonic() + timeout_seconds, stdout, stderr, interruptible=interruptible
        )
        return ProcessRecord(
            command=command,
            exit_code=result.exit_code,
            stdout=stdout.get_text(),
            stderr=stderr.get_text(),
            stdout_cut=stdout.is_truncated,
            stderr_cut=stderr.is_truncated,
        )

    def run_setup_command(self, command: str, timeout_seconds: float) -> None:
        """Run a `setup` command. Its background processes keep running until the trial ends.

        Raises:
            TrialFault: `command` exited with a non-zero code, or ran for longer than `timeout_seconds`.
        """
        # Output is redirected to a file, because a background server would die writing to a closed pipe.
        script = f'exec >>"$HOME/{_SETUP_LOG_NAME}" 2>&1\n{self.strict_mode_preamble}'
        output = BoundedBuffer(MAX_STDERR_BYTES)
        argv = build_shell_argv(script + self.fill_command_placeholders(command))
        launch = Launch(argv, self.workdir, self.env | {SETUP_VARIABLE: "1"})
        if sandbox := self._get_shell_sandbox(command):
            self._open_private_network(sandbox)
            launch = self.wrap_launch(sandbox, launch, keep_background_processes=True)
        exit_code = self._run_launch(sandbox, launch, time.monotonic() + timeout_seconds, output, output).exit_code
        # Record the session again, so that crash cleanup also covers the servers that the command started.
        self._processes.record_session(self._processes.sessions[-1])

        log_path = Path(self.home, _SETUP_LOG_NAME)
        with suppress(OSError):
            if exit_code != 0:
                with log_path.open("rb") as log_file:
                    output(log_file.read(MAX_STDERR_BYTES + 1))
            os.unlink(log_path)
        if exit_code != 0:
            cause = f"timed out after {timeout_seconds:g} s" if exit_code is None else f"exited with code {exit_code}"
            cause += format_output_tail(output.get_text())
            hint = f"; {LIVE_HINT}" if self.is_confined else ""
            raise TrialFault("setup", f"the setup command `{command}` {cause}{hint}")
