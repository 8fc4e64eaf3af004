"""Builds the sandbox command that runs a fuzz driver for one function."""

import json
import posixpath
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import jinja2

from ...models.command_results import Revision
from ...vcs.file_types import is_test_file
from ..checkout import FileContent
from ..command_runner import CommandSpec, SandboxedCommandRunner
from ..sandbox_files import (
    INJECTED_RESULTS_FILE,
    INJECTED_SOURCE_DIRECTORY,
    NODE_FUZZ_DRIVER_PATH,
    OUTPUT_DIRECTORY,
    PYTHON_FUZZ_DRIVER_PATH,
)
from ..test_runners import RunnerCommands, wrap_in_directory
from .targets import FuzzTarget

_JOB_FILE = ".evals-fuzz.json"
_TEST_FILE_SUFFIX = re.compile(r"\.(?:test|spec)\.[cm]?[jt]sx?$")
# Test files that load MODULE through the project's runner, and pass it to DRIVER.
_WRAPPER_TEST_TEMPLATES = {
    "vitest": (
        'import { test } from "vitest";\n'
        'import { createRequire } from "node:module";\n'
        "import * as loaded from MODULE;\n"
        'test("fuzz", () => createRequire(DRIVER)(DRIVER)(loaded), 3600000);\n'
    ),
    "jest": 'test("fuzz", () => require(DRIVER)(require(MODULE)), 3600000);\n',
}


class _Driver(NamedTuple):
    command: list[str]
    file_overrides: dict[str, FileContent | None]


def _get_python_import(commands: RunnerCommands, path: str) -> dict[str, str]:
    """Return the job fields from which the Python driver imports the file at `path`."""
    import_root = commands.find_import_root(path)
    if import_root == posixpath.dirname(path):  # A top-level module, or one in a namespace package.
        import_root = "src" if path.startswith("src/") else ""
    module_path = posixpath.splitext(posixpath.relpath(path, import_root or "."))[0].removesuffix("/__init__")
    return {"import_root": import_root, "module": module_path.replace("/", ".")}


def _build_go_driver(target: FuzzTarget, path: str, source: str, revision_paths: Iterable[str]) -> _Driver:
    """Replace all Go tests with a generated one, in the package of the file at `path`."""
    function = target.function
    directory = posixpath.dirname(path)
    package_clause = re.search(r"(?m)^package (\w+)", source)
    template = jinja2.Template((INJECTED_SOURCE_DIRECTORY / "fuzz_driver.go.j2").read_text(encoding="utf-8"))
    driver_source = template.render(
        package=package_clause[1] if package_clause else "main",
        name=f"(*{function.owner}).{function.name}" if function.owner else function.name,
    )
    overrides: dict[str, FileContent | None] = {other: None for other in revision_paths if other.endswith("_test.go")}
    overrides[posixpath.join(directory, "evals_fuzz_test.go")] = driver_source.encode()
    return _Driver(wrap_in_directory(directory, ["go", "test", "-vet=off", "."]), overrides)


def _build_node_driver(commands: RunnerCommands, path: str, revision_paths: Iterable[str]) -> _Driver:
    template = _WRAPPER_TEST_TEMPLATES.get(commands.select_runner(path, "").name)
    if template is None:
        return _Driver(["node", NODE_FUZZ_DRIVER_PATH], {})
    # The project's runner can compile and resolve its modules, but only runs files that match its test patterns. The
    # wrapper therefore takes the directory and suffix of the nearest existing test.
    test_paths = [other for other in revision_paths if is_test_file(other) and _TEST_FILE_SUFFIX.search(other)]
    nearest_test = max(test_paths, key=lambda other: len(posixpath.commonpath([other, path])), default=path)
    directory = posixpath.dirname(nearest_test)
    suffix = _TEST_FILE_SUFFIX.search(nearest_test)
    wrapper_path = posixpath.join(directory, f"evals-fuzz{suffix[0] if suffix else '.test.js'}")
    module = json.dumps("./" + posixpath.relpath(path, directory or "."))
    source = template.replace("DRIVER", json.dumps(NODE_FUZZ_DRIVER_PATH)).replace("MODULE", module)
    command = commands.build_file_command(wrapper_path, source)
    return _Driver(command, {wrapper_path: f"// @ts-nocheck\n{source}".encode()})


def build_fuzz_command(
    runner: SandboxedCommandRunner,
    commands: RunnerCommands,
    target: FuzzTarget,
    revision: Revision,
    inputs: list[tuple[str, ...]],
    timeout_ms: int,
) -> CommandSpec:
    """Build the command that calls a function with each input, and writes the results as JSON lines.

    Args:
        runner: The runner that will run the command.
        commands: The test commands of `revision`.
        target: The function to call.
        revision: The revision whose version of the function is called.
        inputs: The calls, from `InputGenerator.generate_calls`.
        timeout_ms: The time limit for each call.
    """
    file = target.file
    path = file.old_path if revision == "base" else file.path
    job: dict[str, Any] = {
        "path": path,
        "owner": target.function.owner,
        "name": target.function.name,
        "inputs": inputs,
        "timeout_ms": timeout_ms,
    }
    if target.language == "python":
        job |= _get_python_import(commands, path)
        driver = _Driver([*commands.get_python_command(), PYTHON_FUZZ_DRIVER_PATH], {})
    elif target.language == "go":
        source = file.old_text if revision == "base" else file.new_text
        driver = _build_go_driver(target, path, source, runner.export_files(revision))
    else:
        driver = _build_node_driver(commands, path, runner.export_files(revision))
    env = {
        "EVALS_FUZZ_JOB": f"{runner.change.repository.root}/{_JOB_FILE}",
        "EVALS_FUZZ_OUT": f"{OUTPUT_DIRECTORY}/{INJECTED_RESULTS_FILE}",
    }
    file_overrides = {**driver.file_overrides, _JOB_FILE: json.dumps(job).encode()}
    return CommandSpec("fuzz", revision, driver.command, file_overrides, env=env)
