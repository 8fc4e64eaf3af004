"""A cache of passing test runs on the base, in `--cache-dir`. Runs on the candidate are never cached."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from ....backend.system.atomic import write_atomically
from ....contract import hash_json
from ....contract.base import Record
from ...models.command_results import CommandResult
from ..command_runner import CommandSpec, SandboxedCommandRunner


class _CacheEntry(Record):
    check: CommandResult
    log: str


class BaseRunCache:
    """Stores results under a hash of the command, the base commit, the toolchain and the settings.

    Args:
        runner: The runner that records the checks.
        directory: The cache directory. None disables the cache.
        settings: A JSON value with everything else that a result depends on.
    """

    def __init__(self, runner: SandboxedCommandRunner, directory: Path | None, settings: object) -> None:
        self._runner = runner
        self._directory = directory
        self._context_hash = ""
        if directory:
            fingerprint = runner.toolchain.compute_fingerprint()
            self._context_hash = hash_json([settings, fingerprint, runner.get_commit("base")])

    def load_result(self, spec: CommandSpec) -> CommandResult | None:
        """Record and return the cached result of `spec`, or return None on a cache miss."""
        path = self._get_entry_path(spec)
        if path is None:
            return None
        try:
            entry = _CacheEntry.model_validate_json(path.read_bytes())
        except OSError, ValidationError:
            return None
        return self._runner.register_cached_check(spec, entry.check, entry.log)

    def save_result(self, spec: CommandSpec, check: CommandResult) -> None:
        """Cache `check` as the result of `spec` if it passed. Write errors are ignored."""
        path = self._get_entry_path(spec)
        if path and check.status == "PASS":
            entry = _CacheEntry(check=check, log=self._runner.get_log(check).decode())
            with suppress(OSError), write_atomically(path) as file:
                file.write(entry.model_dump_json().encode())

    def _get_entry_path(self, spec: CommandSpec) -> Path | None:
        if self._directory is None:
            return None
        return self._directory / "base-runs" / f"{hash_json([self._context_hash, spec.command])}.json"
