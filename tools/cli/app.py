"""Builds the Typer application, runs one command, and maps errors to exit codes.

The library is imported lazily throughout this package, so `--help` loads none of it.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
lazy import logging
lazy import traceback
lazy from importlib.metadata import version

from typer import Abort, Typer, TyperException

from ..terminal import print_json, print_stderr, reserve_stdout
from .arguments import extract_debug_flag, normalize_arguments
lazy from ...backend import RemoteError, StoreError
lazy from ...backend.logging import configure_logging
lazy from ...contract import ExitCode, UsageError
lazy from .commands.archives import export_runs, merge_runs
lazy from .commands.audit import audit_suite
lazy from .commands.baseline import pin_baseline
lazy from .commands.change import change_app
lazy from .commands.compare import compare_runs
lazy from .commands.doctor import check_environment
lazy from .commands.inspect import inspect_tools
lazy from .commands.judging import calibrate_judge, judge_run, label_trials
lazy from .commands.langfuse import pull_runs, push_runs, sync_suites
lazy from .commands.report import write_report
lazy from .commands.run import run_suite
lazy from .commands.stored_runs import import_trace, recheck_run, show_run
lazy from .commands.suites import init_suite, list_project, print_schema, validate_suites
lazy from .commands.view import view_runs

type Command = Callable[..., int] | Typer

# Each command is wrapped in a lambda, so that its module is imported only when the command is requested.
_COMMAND_LOADERS: dict[str, Callable[[], Command]] = {
    "audit": lambda: audit_suite,
    "baseline": lambda: pin_baseline,
    "calibrate": lambda: calibrate_judge,
    "change": lambda: change_app,
    "compare": lambda: compare_runs,
    "doctor": lambda: check_environment,
    "export": lambda: export_runs,
    "import": lambda: import_trace,
    "init": lambda: init_suite,
    "inspect": lambda: inspect_tools,
    "judge": lambda: judge_run,
    "label": lambda: label_trials,
    "list": lambda: list_project,
    "merge": lambda: merge_runs,
    "pull": lambda: pull_runs,
    "push": lambda: push_runs,
    "recheck": lambda: recheck_run,
    "report": lambda: write_report,
    "run": lambda: run_suite,
    "schema": lambda: print_schema,
    "show": lambda: show_run,
    "sync": lambda: sync_suites,
    "validate": lambda: validate_suites,
    "view": lambda: view_runs,
}
_INTERRUPTED_EXIT_CODE = 128 + signal.SIGINT


def main() -> int:
    """Run the `evals` command with `sys.argv`, and return its exit code."""
    # Termination takes the same path as Ctrl-C, so that finished trials are saved.
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) is not signal.SIG_IGN:
            signal.signal(signal_number, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # pyright: ignore[reportAttributeAccessIssue, reportUnknownMemberType]
    # Imports and traces allocate many objects but create few reference cycles.
    gc.set_threshold(100_000, 50, 100)

    arguments, debug = extract_debug_flag(sys.argv[1:])
    arguments = normalize_arguments(arguments)
    as_json = "--json" in arguments
    if as_json and not {"-h", "--help"}.intersection(arguments):
        reserve_stdout()
    exit_code = run_command(arguments, debug=debug)
    if exit_code == _INTERRUPTED_EXIT_CODE and as_json:
        _print_errors(["interrupted"], exit_code, as_json=True)

    # Skip the full collection at interpreter shutdown, which frees nothing that the exit would not.
    gc.freeze()
    return exit_code


def run_command(arguments: list[str], *, debug: bool = False) -> int:
    """Run the command in the normalized `arguments` and return its exit code. `debug` enables debug logging."""
    if arguments == ["--version"]:
        print(f"trace-evals {version('trace-evals')}")
        return 0
    try:
        exit_code = _build_app(arguments[0], debug)(arguments, prog_name="evals", standalone_mode=False)
        sys.stdout.flush()
        return exit_code or 0
    except KeyboardInterrupt, Abort:
        return _INTERRUPTED_EXIT_CODE
    except BrokenPipeError:
        # Redirect stdout, so that flushing it at shutdown does not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        messages, exit_code = _describe_error(error)
        _print_errors(messages, exit_code, as_json="--json" in arguments)
        return exit_code


def load_commands() -> dict[str, Callable[..., int]]:
    """Import every command, and return the functions by full name, such as "run" or "change lint"."""
    commands: dict[str, Callable[..., int]] = {}
    for name, load_command in _COMMAND_LOADERS.items():
        command = load_command()
        if isinstance(command, Typer):
            commands |= {f"{name} {info.name}": info.callback for info in command.registered_commands if info.callback}
        else:
            commands[name] = command
    return commands


def _build_app(command_name: str, debug: bool) -> Typer:
    """Return an application with only the command `command_name`, or with every command if there is no such command."""
    app = Typer(
        description="Test how AI agents use your tools, APIs and CLIs. Try: evals run --suite store-actors --rehearse",
        epilog="Every command accepts --debug, which logs to stderr with secrets redacted. Or set EVALS_DEBUG=1.",
        callback=lambda: configure_logging(debug),
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [command_name] if command_name in _COMMAND_LOADERS else _COMMAND_LOADERS:
        command = _COMMAND_LOADERS[name]()
        if isinstance(command, Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _describe_error(error: Exception) -> tuple[Sequence[str], int]:
    """Return the messages and the exit code for `error`. Print the traceback if the error is unexpected."""
    if isinstance(error, UsageError):
        return error.problems, ExitCode.USAGE
    if isinstance(error, TyperException):
        return [f"{error.format_message()} See 'evals --help'."], ExitCode.USAGE
    if isinstance(error, RemoteError | StoreError | OSError):
        logging.getLogger(__name__).debug("the command failed", exc_info=error)
    else:
        traceback.print_exception(error)
    # Not exit code 1, which means that a scenario failed.
    return [f"evals could not go on: {error}"], ExitCode.UNMEASURED


def _print_errors(messages: Sequence[str], exit_code: int, *, as_json: bool) -> None:
    # A file name may contain surrogate escapes, which JSON cannot encode.
    messages = [os.fsencode(message).decode(errors="replace") for message in messages]
    for message in messages:
        print_stderr(message)
    if as_json:
        print_json({"error": "\n".join(messages), "problems": messages, "exit_code": exit_code})
