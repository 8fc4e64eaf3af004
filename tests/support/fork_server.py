"""Runs `evals` in a fork of a process that has already imported the library, since imports dominate a short run."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

lazy from trace_evals.tools.cli import main

PRELOADED_MODULES = [
    "trace_evals.tools.cli.app",
    "trace_evals.tools.api.runs",
    "trace_evals.tools.api.reports",
    "trace_evals.tools.api.stored_runs",
    "trace_evals.report.page.render",
    "trace_evals.runner.proxy.mcp.proxy",
]
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(PRELOADED_MODULES)


def _run_main(arguments, cwd, env, output_paths):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for descriptor, path in enumerate(output_paths, 1):
        with open(path, "wb") as file:
            os.dup2(file.fileno(), descriptor)
    sys.argv = ["evals", *arguments]
    sys.exit(main())


def run_cli_in_fork(arguments, cwd, env, timeout_seconds):
    """Run `evals` with `arguments` in `cwd` and `env`, and return its exit code, stdout and stderr."""
    with tempfile.TemporaryDirectory() as directory:
        output_paths = [Path(directory, "stdout"), Path(directory, "stderr")]
        process = _CONTEXT.Process(target=_run_main, args=(arguments, cwd, env, output_paths))
        process.start()
        try:
            process.join(timeout_seconds)
            assert process.exitcode is not None, f"evals {arguments} did not exit within {timeout_seconds} s"
        finally:
            process.kill()
        return process.exitcode, *(path.read_text() for path in output_paths)
