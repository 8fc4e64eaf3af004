"""A real dask scheduler and worker processes, all bound to the loopback interface."""

import json
import os
import signal
import subprocess
import sys

from .project import wait_until

_STARTUP_TIMEOUT_SECONDS = 120
# Dask would otherwise determine its own address from the route to a public host.
_USE_LOOPBACK_ADDRESS = "from distributed.comm.inproc import global_manager; global_manager._ip = '127.0.0.1'"
_SCHEDULER_SCRIPT = f"""
{_USE_LOOPBACK_ADDRESS}
import asyncio, sys
from distributed import Scheduler

async def main():
    async with Scheduler(host="127.0.0.1", dashboard_address="127.0.0.1:0", dashboard=False,
                         scheduler_file=sys.argv[1]) as scheduler:
        await scheduler.finished()

asyncio.run(main())
"""
_WORKER_SCRIPT = f"""
{_USE_LOOPBACK_ADDRESS}
import asyncio, pathlib, sys
from distributed import Worker

async def main():
    async with Worker(sys.argv[1], host="127.0.0.1", dashboard_address="127.0.0.1:0", nthreads=2) as worker:
        pathlib.Path("ready").touch()
        await worker.finished()

asyncio.run(main())
"""


class DaskCluster:
    """Starts a scheduler without workers. The new `directory` is the TMPDIR of every process."""

    def __init__(self, directory):
        self._directory = directory
        self._processes = []
        directory.mkdir()
        scheduler_file = directory / "scheduler.json"
        self.scheduler = self._start_process([sys.executable, "-c", _SCHEDULER_SCRIPT, scheduler_file], directory, {})
        wait_until(
            lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"), _STARTUP_TIMEOUT_SECONDS
        )
        self.address = json.loads(scheduler_file.read_text())["address"]

    def start_workers(self, *envs, hidden_directory=None):
        """Start workers, wait until they are ready, and return their processes.

        Args:
            envs: The additional environment variables of each worker.
            hidden_directory: A directory that is empty for these workers, as it would be on another machine.
        """
        argv = [sys.executable, "-c", _WORKER_SCRIPT, self.address]
        if hidden_directory:
            argv = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", str(hidden_directory), "--die-with-parent", *argv]
        processes = []
        ready_files = []
        for env in envs:
            directory = self._directory / f"worker-{len(self._processes)}"
            directory.mkdir()
            processes.append(self._start_process(argv, directory, env))
            ready_files.append(directory / "ready")
        wait_until(lambda: all(path.exists() for path in ready_files), _STARTUP_TIMEOUT_SECONDS)
        return processes

    def list_temp_directories(self):
        """Return the names of the temporary directories that runs have left on the workers."""
        return [path.name for path in self._directory.glob("evals-*")]

    def close(self):
        """Kill the scheduler and the workers."""
        for process in self._processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _start_process(self, argv, directory, env):
        env = {"PATH": os.environ["PATH"], "HOME": str(directory), "TMPDIR": str(self._directory), **env}
        with (directory / "log").open("w") as log:
            process = subprocess.Popen(argv, cwd=directory, env=env, stdout=log, stderr=log, start_new_session=True)
        self._processes.append(process)
        return process
