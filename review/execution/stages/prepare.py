"""The prepare stage: installs dependencies once, from the base's input files, so a change cannot influence them."""

import os
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from pydantic import ValidationError

from ....backend.system.paths import remove_tree
from ....contract import hash_json
from ....contract.parsing.globs import is_within_glob
from ...models.command_results import CommandResult
from ...models.stages import PrepareStage
from ...policy.models import PreparePolicy
from ..command_runner import CommandSpec, SandboxedCommandRunner
from ..toolchain import Dependencies

_CHECK_FILE = "check.json"
_LOG_FILE = "log"


def run_prepare_stage(
    runner: SandboxedCommandRunner, settings: PreparePolicy, cache_directory: Path, *, allow_network: bool
) -> PrepareStage:
    """Run the prepare command, or reuse its cached result.

    Args:
        runner: Runs the command. On success, its `dependencies` are set to what the command installed.
        settings: The policy's `prepare` section.
        cache_directory: The directory in which the installed files are cached.
        allow_network: Whether the flags permit the network access that `settings.network` requests.
    """
    repository = runner.change.repository
    input_entries = {
        path: entry
        for path, entry in repository.read_tree(runner.get_commit("base")).items()
        if any(is_within_glob(pattern, path) for pattern in settings.inputs)
    }
    cache_key = hash_json(
        [
            settings.model_dump(),
            # Virtual environments and scripts contain the absolute path at which they were created.
            ascii(repository.root),
            runner.toolchain.compute_fingerprint(),
            {path: [entry.mode, entry.blob_id] for path, entry in input_entries.items()},
        ]
    )
    stage = PrepareStage(key=cache_key, inputs=sorted(input_entries), network=settings.network and allow_network)
    if not input_entries:
        stage.error = "prepare.inputs matches no file in the base"
        return stage
    input_paths = {os.fsdecode(entry.raw_path) for entry in input_entries.values()}
    spec = CommandSpec(
        "prepare",
        "base",
        settings.command,
        file_overrides={path: None for path in runner.export_files("base") if path not in input_paths},
        timeout_seconds=settings.timeout_seconds,
        env=settings.env,
        network=stage.network,
        as_root=settings.user == "root",
    )
    entry_directory = cache_directory / "prepared" / cache_key
    try:
        if check := _load_cached_check(runner, spec, entry_directory):
            stage.check_id = check.id
            stage.network = False
            stage.added_bytes = _compute_directory_size(entry_directory)
        elif not _try_create_cache_entry(runner, spec, entry_directory, stage, settings):
            return stage
        runner.dependencies = Dependencies(
            in_tree=dict(_find_added_paths(entry_directory / "tree", "", input_paths)),
            in_home={path.name: path for path in (entry_directory / "home").iterdir()},
        )
    except OSError as error:
        stage.error = f"the cache {cache_directory} cannot be used ({error.strerror}); pass another --cache-dir"
    return stage


def _load_cached_check(
    runner: SandboxedCommandRunner, spec: CommandSpec, entry_directory: Path
) -> CommandResult | None:
    try:
        cached_check = CommandResult.model_validate_json((entry_directory / _CHECK_FILE).read_bytes())
        log = (entry_directory / _LOG_FILE).read_bytes()
    except FileNotFoundError, ValidationError:
        return None
    return runner.register_cached_check(spec, cached_check, log.decode(errors="replace"))


def _try_create_cache_entry(
    runner: SandboxedCommandRunner,
    spec: CommandSpec,
    entry_directory: Path,
    stage: PrepareStage,
    settings: PreparePolicy,
) -> bool:
    """Run `spec` in a staging directory, and rename that to `entry_directory`. Return whether the command succeeded."""
    remove_tree(str(entry_directory))
    entry_directory.parent.mkdir(parents=True, exist_ok=True)
    staging_directory = Path(tempfile.mkdtemp(dir=entry_directory.parent, prefix=".staging-"))
    spec.persistent_directory = staging_directory
    try:
        check = runner.run_command(spec)
        stage.check_id = check.id
        stage.added_bytes = _compute_directory_size(staging_directory)
        if check.status == "FAIL" and settings.network and not stage.network:
            stage.error = f"the command {check.reason}, without network access; pass --allow-prepare-network"
        elif stage.added_bytes > settings.max_added_mb * 2**20:
            added_megabytes = stage.added_bytes >> 20
            stage.error = f"the command added {added_megabytes} MB, but prepare.max_added_mb is {settings.max_added_mb}"
        if stage.error or check.status != "PASS":
            return False
        (staging_directory / _CHECK_FILE).write_text(check.model_dump_json(), encoding="utf-8")
        (staging_directory / _LOG_FILE).write_bytes(runner.get_log(check))
        try:
            staging_directory.rename(entry_directory)
        except OSError:
            # If the directory exists, a concurrent review has created the same entry.
            if not entry_directory.is_dir():
                raise
        return True
    finally:
        remove_tree(str(staging_directory))


def _compute_directory_size(directory: Path) -> int:
    return sum(
        os.lstat(os.path.join(parent, name)).st_size for parent, _, names in os.walk(directory) for name in names
    )


def _find_added_paths(directory: Path, prefix: str, input_paths: Collection[str]) -> Iterator[tuple[str, Path]]:
    """Yield the relative and absolute path of each topmost entry under `directory` that contains no input file.

    `prefix` is the path of `directory` relative to the checkout, with a trailing slash unless it is empty.
    """
    for path in sorted(directory.iterdir()):
        relative_path = prefix + path.name
        is_directory = not path.is_symlink() and path.is_dir()
        if is_directory and any(input_path.startswith(f"{relative_path}/") for input_path in input_paths):
            yield from _find_added_paths(path, f"{relative_path}/", input_paths)
        elif relative_path not in input_paths:
            yield relative_path, path
