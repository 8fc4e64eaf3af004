"""Detects the test runner that a command starts, enables per-test reporting, and builds single-file commands."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...contract import EvalsError, is_object, parse_json
from ..policy.models import Policy
from ..vcs.file_types import get_language
from ..vcs.git import Repository
from .sandbox_files import (
    COVERAGE_FILE,
    INJECTED_RESULTS_FILE,
    NODE_REPORTER_PATH,
    OUTPUT_DIRECTORY,
    RUNNER_RESULTS_FILE,
    TOOLS_DIRECTORY,
)

type RunnerName = Literal["pytest", "unittest", "go", "vitest", "jest", "node"]
type Ecosystem = Literal["python", "go", "node"]

# Keyed by both language and runner name.
_ECOSYSTEMS: dict[str | None, Ecosystem] = {
    **dict.fromkeys(("python", "pytest", "unittest"), "python"),
    **dict.fromkeys(("javascript", "typescript", "vitest", "jest", "node"), "node"),
    "go": "go",
}
_RUNNERS_BY_PROGRAM: dict[str, RunnerName] = {
    "pytest": "pytest",
    "unittest": "unittest",
    "vitest": "vitest",
    "jest": "jest",
}
_RUNNER_RESULTS_PATH = f"{OUTPUT_DIRECTORY}/{RUNNER_RESULTS_FILE}"
_NODE_REPORTER_OPTIONS = (
    "--test-reporter=tap",
    "--test-reporter-destination=stdout",
    f"--test-reporter={NODE_REPORTER_PATH}",
    f"--test-reporter-destination={OUTPUT_DIRECTORY}/{INJECTED_RESULTS_FILE}",
)
_TEST_MODULE_PATH = re.compile(
    r"(?:^|/)(?:test[^/]*|[^/]*_test)\.py$|_test\.go$|(?:\.(?:test|spec)|(?:^|/)test(?:-[^/]*)?)\.[cm]?[jt]sx?$"
)
_SHELL_SYNTAX = re.compile(r"[;&|<>`$()#\n]")


class NoTestRunnerError(EvalsError):
    """No supported test runner can run a test file on its own."""


class RunnerMatch(NamedTuple):
    """A test runner that was found in a command."""

    name: RunnerName
    arguments_index: int
    """The index in the command at which the runner's own arguments begin."""


class RunnerInvocation(NamedTuple):
    """How to start a test runner."""

    name: RunnerName
    prefix: list[str]
    """The command, without the runner's arguments."""
    directory: str = ""
    """The working directory, relative to the repository root."""


def get_ecosystem(path: str) -> Ecosystem | None:
    """Return the ecosystem of the file at `path`, or None if its tests cannot be run individually."""
    return _ECOSYSTEMS.get(get_language(path))


def is_test_module(path: str, source: str) -> bool:
    """Return whether the file at `path` with the content `source` defines tests, and not only helpers or data."""
    if "testdata" in path.split("/"):
        return False
    if get_ecosystem(path) == "node" and re.search(r"(?m)^\s*(?:test|it|describe)\b[.(]", source):
        return True
    return _TEST_MODULE_PATH.search(path) is not None and "test" in source.lower()


def find_runner(argv: Sequence[str]) -> RunnerMatch | None:
    """Return the first test runner that `argv` starts, if any."""
    for index, argument in enumerate(argv):
        program = re.sub(r"\.[cm]?js$", "", posixpath.basename(argument))
        if program in _RUNNERS_BY_PROGRAM and " " not in argument:
            return RunnerMatch(_RUNNERS_BY_PROGRAM[program], index + 1)
        if program == "go" and list(argv[index + 1 : index + 2]) == ["test"]:
            return RunnerMatch("go", index + 2)
        if argument == "--test" and "node" in map(posixpath.basename, argv[:index]):
            return RunnerMatch("node", index + 1)
    return None


def has_go_json_output(argv: Sequence[str]) -> bool:
    """Return whether `argv` runs `go test -json`, which reports its results on stdout."""
    runner = find_runner(argv)
    return runner is not None and runner.name == "go" and "-json" in argv


def wrap_in_directory(directory: str, argv: list[str]) -> list[str]:
    """Return a command that runs `argv` in `directory`, which is relative to the repository root."""
    return ["sh", "-c", 'cd "./$0" && exec "$@"', directory, *argv] if directory else argv


def _build_reporter_options(runner: RunnerName, argv: Sequence[str]) -> Sequence[str]:
    """Return the options that `argv` still needs for `runner` to report each test."""
    command_line = " ".join(argv)
    match runner:
        case "go" if "-json" not in argv:
            return ["-json"]
        case "node" if "--test-reporter" not in command_line:
            return _NODE_REPORTER_OPTIONS
        case "jest" if "--outputFile" not in command_line:
            return ["--json", f"--outputFile={_RUNNER_RESULTS_PATH}"]
        case "vitest" if "--outputFile" not in command_line:
            return ["--reporter=default", "--reporter=json", f"--outputFile.json={_RUNNER_RESULTS_PATH}"]
        case _:
            # pytest and unittest need no options, because the injected `sitecustomize` records their results.
            return []


def _build_filter_options(runner: RunnerName, names: Sequence[str], source: str) -> list[str]:
    """Return the options that select the tests `names` in a file with the content `source`."""
    if runner == "go":
        # Go runs a whole package, so the file's tests must always be selected by name.
        names = names or re.findall(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(", source)
        return ["-run", f"^({'|'.join(map(re.escape, names))})$"]
    if runner == "unittest":
        return [argument for name in names for argument in ("-k", f"*.{name}")]
    if runner == "pytest" and names:
        return ["-k", " or ".join(names)]
    return []


def _substitute_placeholders(argument: str) -> str:
    argument = re.sub(r"\bPYTHONPATH=", f"PYTHONPATH={TOOLS_DIRECTORY}:", argument)
    argument = argument.replace("{results_out}", _RUNNER_RESULTS_PATH)
    return argument.replace("{coverage_out}", f"{OUTPUT_DIRECTORY}/{COVERAGE_FILE}")


class RunnerCommands:
    """Builds the test commands for one commit.

    Args:
        policy: Provides the `test` and `generated_test` commands.
        repository: The repository under review.
        commit: The commit whose manifests and package layout determine the commands.
    """

    def __init__(self, policy: Policy, repository: Repository, commit: str) -> None:
        self._policy = policy
        self._repository = repository
        self._commit = commit
        self._tree = repository.read_tree(commit)

    def add_result_reporting(self, command: Sequence[str]) -> list[str]:
        """Substitute the placeholders in `command`, and enable per-test reporting if its runner is supported."""
        argv = [_substitute_placeholders(argument) for argument in command]
        if runner := find_runner(argv):
            options = _build_reporter_options(runner.name, argv)
            index = runner.arguments_index if runner.name in ("go", "node") else len(argv)
            return [*argv[:index], *options, *argv[index:]]
        script_argv = self._parse_package_script(argv)
        runner = find_runner(script_argv)
        if runner is None:
            return argv
        options = _build_reporter_options(runner.name, [*script_argv, *argv])
        if not options:
            return argv
        if runner.name == "node":
            # Node accepts no options after a file name, so they cannot be appended to the script.
            return ["env", f"NODE_OPTIONS={' '.join(options)}", *argv]
        if argv[0] == "npm" and "--" not in argv:
            argv.append("--")
        return [*argv, *options]

    def get_python_command(self) -> list[str]:
        """Return the command that starts the Python interpreter of the policy's tests."""
        policy_runner = self._find_policy_runner("python")
        prefix = policy_runner.prefix if policy_runner else []
        for index, argument in enumerate(prefix):
            directory, program = posixpath.split(argument)
            if program.startswith("python"):
                return prefix[: index + 1]
            if program == "pytest":
                return [*prefix[:index], posixpath.join(directory, "python3")]
        return ["python3"]

    def find_import_root(self, path: str) -> str:
        """Return the directory from which the Python file at `path` is imported: the parent of its top package."""
        directory = posixpath.dirname(path)
        while directory and f"{directory}/__init__.py" in self._tree:
            directory = posixpath.dirname(directory)
        return directory

    def select_runner(self, path: str, source: str) -> RunnerInvocation:
        """Select the runner for the test file at `path` with the content `source`.

        Raises:
            NoTestRunnerError: The file's language is not supported.
        """
        match get_ecosystem(path):
            case "go":
                prefix = self._get_prefix("go", default=["go", "test"])
                return RunnerInvocation("go", prefix, self._find_manifest_directory("go.mod", path))
            case "python":
                return self._select_python_runner(source)
            case "node":
                return self._select_node_runner(path, source)
            case None:
                raise NoTestRunnerError("only Python, Go, JavaScript and TypeScript tests can be run individually")

    def build_file_command(self, path: str, source: str, names: Sequence[str] = ()) -> list[str]:
        """Build a command that runs tests in one file. Some runners cannot filter, and run additional tests.

        Args:
            path: The test file, relative to the repository root.
            source: The content of the file.
            names: The tests to run. Empty selects every test in the file.

        Raises:
            NoTestRunnerError: The file's language is not supported.
        """
        invocation = self.select_runner(path, source)
        if template := self._find_command_template(path):
            package = f"./{posixpath.dirname(path)}"
            file = f"./{path}" if path.startswith("-") else path
            argv = [argument.replace("{package}", package).replace("{file}", file) for argument in template]
            argv = self.add_result_reporting(argv)
            if runner := find_runner(argv):
                argv += _build_filter_options(runner.name, names, source)
            return argv
        argv = [
            *invocation.prefix,
            *self._build_file_arguments(invocation, path),
            *_build_filter_options(invocation.name, names, source),
        ]
        return wrap_in_directory(invocation.directory, self.add_result_reporting(argv))

    def _read_package_json(self, directory: str) -> str:
        content = self._repository.read_file(self._commit, posixpath.join(directory, "package.json"))
        return (content or b"").decode(errors="replace")

    def _get_package_script(self, argv: Sequence[str]) -> str:
        """Return the script that `argv` runs if it is a command such as `npm test` or `npm run NAME`, else ""."""
        match argv:
            case ["npm" | "pnpm" | "yarn", "run", name, *_] | ["npm" | "pnpm" | "yarn", name, *_]:
                package = parse_json(self._read_package_json("").removeprefix("\ufeff"))
                scripts = package.get("scripts") if is_object(package) else None
                return str(scripts.get(name, "")) if is_object(scripts) else ""
            case _:
                return ""

    def _parse_package_script(self, argv: Sequence[str]) -> list[str]:
        """Split the script that `argv` runs. Return [] unless it is a simple command that accepts more arguments."""
        script = self._get_package_script(argv)
        if _SHELL_SYNTAX.search(script):
            return []
        try:
            return shlex.split(script)
        except ValueError:
            return []

    def _find_manifest_directory(self, manifest_name: str, path: str) -> str:
        """Return the nearest ancestor of `path` that contains `manifest_name`, or "" for the repository root."""
        directory = posixpath.dirname(path)
        while directory and f"{directory}/{manifest_name}" not in self._tree:
            directory = posixpath.dirname(directory)
        return directory

    def _find_policy_runner(self, ecosystem: Ecosystem) -> RunnerInvocation | None:
        """Return the policy's runner for `ecosystem`. Its `prefix` is empty if it is started from a shell script."""
        for command in (self._policy.commands.generated_test, self._policy.commands.test):
            for argv in (command, self._parse_package_script(command)):
                runner = find_runner(argv)
                if runner and _ECOSYSTEMS[runner.name] == ecosystem:
                    prefix = argv[: runner.arguments_index]
                    return RunnerInvocation(runner.name, ["env", *prefix] if "=" in prefix[0] else prefix)
            words = re.findall(r"[\w./-]+", " ".join([*command, self._get_package_script(command)]))
            runner = find_runner(words)
            if runner and _ECOSYSTEMS[runner.name] == ecosystem:
                return RunnerInvocation(runner.name, [])
        return None

    def _get_prefix(self, runner: RunnerName, *, default: list[str]) -> list[str]:
        """Return the command with which the policy starts `runner`, or `default` if there is none."""
        policy_runner = self._find_policy_runner(_ECOSYSTEMS[runner])
        if policy_runner and policy_runner.name == runner and policy_runner.prefix:
            return policy_runner.prefix
        return default

    def _select_python_runner(self, source: str) -> RunnerInvocation:
        policy_runner = self._find_policy_runner("python")
        uses_pytest = policy_runner is not None and policy_runner.name == "pytest"
        # unittest finds no tests in a file of plain functions or classes.
        needs_pytest = re.search(r"(?m)^(?:async )?def test|^class Test\w*:", source) is not None
        name = "pytest" if uses_pytest or needs_pytest else "unittest"
        return RunnerInvocation(name, self._get_prefix(name, default=[*self.get_python_command(), "-m", name]))

    def _select_node_runner(self, path: str, source: str) -> RunnerInvocation:
        if re.search(r"""["']node:test["']""", source):
            return RunnerInvocation("node", self._get_prefix("node", default=["node", "--test"]))
        policy_runner = self._find_policy_runner("node")
        if policy_runner and policy_runner.name in ("vitest", "jest"):
            return RunnerInvocation(policy_runner.name, policy_runner.prefix or [policy_runner.name])
        for directory in dict.fromkeys((self._find_manifest_directory("package.json", path), "")):
            for name in ("vitest", "jest"):
                if f'"{name}"' in self._read_package_json(directory):
                    return RunnerInvocation(name, ["npx", "--no-install", name], directory)
        return RunnerInvocation("node", ["node", "--test"])

    def _find_command_template(self, path: str) -> list[str] | None:
        """Return the policy's `generated_test` command if it has a file placeholder and can run `path`."""
        template = self._policy.commands.generated_test
        runner = find_runner(template)
        template_ecosystem = _ECOSYSTEMS.get(runner.name if runner else self._policy.language)
        if template_ecosystem not in (get_ecosystem(path), None):
            return None
        return template if re.search(r"\{(?:file|package)\}", " ".join(template)) else None

    def _build_file_arguments(self, invocation: RunnerInvocation, path: str) -> list[str]:
        file = "./" + path.removeprefix(f"{invocation.directory}/")
        match invocation.name:
            case "go":
                return [posixpath.dirname(file)]
            case "pytest":
                return ["--maxfail=0", file]
            case "unittest":
                directory, name = posixpath.split(path)
                import_root = self.find_import_root(path)
                return ["discover", "-s", f"./{directory}", "-t", f"./{import_root}", f"--pattern={name}"]
            case "vitest":
                return ["run", file]
            case "jest":
                return ["--runTestsByPath", file]
            case "node":
                return [file]
