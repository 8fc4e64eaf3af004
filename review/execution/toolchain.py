"""The programs in a review's sandbox: the policy's image or, with bubblewrap, the host's toolchain."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...backend.project import Project
from ...backend.sandbox.base import SANDBOX_HOME, Sandbox, SandboxUnavailableError
from ...backend.sandbox.bubblewrap import BubblewrapSandbox
from ...backend.sandbox.container import ContainerSandbox
from ...backend.sandbox.factory import select_engine
from ...backend.sandbox.paths import find_host_programs, find_installation_paths
from ...contract import hash_json
from ..policy.models import Policy
from ..vcs.git import Repository

# Test scripts run these even if the policy does not mention them.
_DEFAULT_PROGRAMS = (
    *("python", "python3", "pip", "pytest", "coverage", "uv", "node", "npm", "npx", "yarn", "pnpm", "go", "gofmt"),
    *("cargo", "rustc", "rustdoc", "rustup", "rustfmt", "cargo-clippy", "clippy-driver", "make"),
)
# These only select an installed version, so they are safe to pass to the sandbox.
_VERSION_VARIABLES = ("PYENV_VERSION", "RUSTUP_TOOLCHAIN")
_TOOLCHAIN_DIRECTORIES = (Path("/opt"), Path("/snap"))
_VIRTUALENV_NAMES = (".venv", "venv")
_SITE_PACKAGES_PATTERNS = ("lib/python3*/site-packages", "site-packages")


@dataclass(slots=True)
class Dependencies:
    """Installed packages to mount read-only."""

    in_tree: dict[str, Path] = field(default_factory=dict[str, Path])
    """Host paths, by their path relative to the checkout."""
    in_home: dict[str, Path] = field(default_factory=dict[str, Path])
    """Host paths, by their path relative to the sandbox's home directory."""


class Toolchain:
    """Selects a sandbox, and determines the programs and packages that are visible in it.

    Args:
        repository: The repository under review.
        policy: Provides the image, and the commands whose programs are needed.
        hidden_paths: Additional host directories that bubblewrap must hide.

    Attributes:
        kind: bubblewrap, docker or podman.
        image: The container image, or None with bubblewrap.

    Raises:
        SandboxUnavailableError: No sandbox works, or a container engine is selected and the policy has no image.
    """

    def __init__(self, repository: Repository, policy: Policy, hidden_paths: list[Path]) -> None:
        self._repository = repository
        self._hidden_paths = hidden_paths
        self._engine = select_engine("auto")
        self._sandboxes_by_network: dict[bool, Sandbox] = {}
        self.kind = self._engine.kind if self._engine else "bubblewrap"
        self.image = policy.sandbox.image if self._engine else None
        if self.image == "":
            raise SandboxUnavailableError(f"{self.kind} needs an image; set sandbox.image in the policy")
        self._programs = [] if self._engine else _list_required_programs(policy, repository.root)
        self._rustup_home = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")

    def get_sandbox(self, *, network: bool) -> Sandbox:
        """Return the sandbox with or without `network` access, creating it on first use."""
        if network not in self._sandboxes_by_network:
            self._sandboxes_by_network[network] = self._create_sandbox(network)
        return self._sandboxes_by_network[network]

    def build_environment(self) -> dict[str, str]:
        """Return the environment variables that locate the toolchain inside the sandbox."""
        host_path = [] if self._engine else [path for path in os.get_exec_path() if os.path.isabs(path)]
        env = {
            "PATH": ":".join([f"{SANDBOX_HOME}/.local/bin", *host_path, f"{self._repository.root}/node_modules/.bin"]),
            "GOPATH": f"{SANDBOX_HOME}/go",
            "CARGO_HOME": f"{SANDBOX_HOME}/.cargo",
        }
        if self._engine:
            return env
        env |= {name: os.environ[name] for name in _VERSION_VARIABLES if name in os.environ}
        if self._rustup_home.is_dir():
            env["RUSTUP_HOME"] = str(self._rustup_home)
        return env

    def find_shim_directories(self) -> set[Path]:
        """Return the `shims` directories of version managers such as pyenv that provide a required program."""
        return {path.parent for path in find_host_programs(self._programs) if path.parent.name == "shims"}

    def compute_fingerprint(self) -> str:
        """Return a hash that changes when the image or one of the host's programs changes."""
        if self._engine:
            return hash_json(self._engine.run_command("image", "inspect", "--format={{.Id}}", self.image or ""))
        programs = [[ascii(path), path.stat().st_mtime] for path in find_host_programs(self._programs)]
        # A shim does not change when its version manager selects another version.
        version_files = [directory.parent / "version" for directory in self.find_shim_directories()]
        versions = sorted({path.read_text() for path in version_files if path.is_file()})
        return hash_json([programs, versions, [os.environ.get(name) for name in _VERSION_VARIABLES]])

    def find_host_dependencies(self, commit: str) -> Dependencies:
        """Return the packages that the user has installed for `commit`, for a policy with no `prepare` section.

        A container gets nothing from the host.
        """
        if self._engine:
            return Dependencies()
        return Dependencies(in_tree=self._find_tree_dependencies(commit), in_home=_find_home_dependencies())

    def _create_sandbox(self, network: bool) -> Sandbox:
        project = Project(self._repository.root)
        if self._engine:
            return ContainerSandbox(
                self._engine, project, image=self.image, programs=(), mounts=(), network=network, runs_agent=False
            )
        # A linked worktree keeps its history, and any token in its remote URLs, outside its own directory.
        git_directory = os.fsdecode(self._repository.run_git("rev-parse", "--git-common-dir").removesuffix(b"\n"))
        private_paths = [(project.root / git_directory).resolve(), *self._hidden_paths]
        hidden_paths = {path for path in private_paths if path.is_dir()}
        programs = find_host_programs(self._programs)
        editable_packages = _find_editable_packages(find_installation_paths(programs))
        mounts = [
            *_TOOLCHAIN_DIRECTORIES,
            self._rustup_home,
            *filter(None, map(_find_distribution_root, programs)),
            *(path for path in editable_packages if not path.is_relative_to(project.root)),
        ]
        return BubblewrapSandbox(
            project,
            programs=self._programs,
            mounts=(),
            network=network,
            extra_hidden=hidden_paths,
            extra_visible=mounts,
        )

    def _find_tree_dependencies(self, commit: str) -> dict[str, Path]:
        root = self._repository.root
        tracked_paths = self._repository.read_tree(commit)
        candidates = {root / name for name in ("node_modules", *_VIRTUALENV_NAMES)}
        for path in tracked_paths:
            if path.endswith("/package.json"):
                candidates.add((root / path).with_name("node_modules"))
            elif path.endswith("/__init__.py"):
                # Installing a package whose version comes from git generates this module, which the package imports.
                version_module = path.removesuffix("__init__.py") + "_version.py"
                if version_module not in tracked_paths:
                    candidates.add(root / version_module)
        installations = find_installation_paths(find_host_programs(self._programs))
        candidates |= {path for path in installations if root in path.parents and path.is_dir()}
        # The change's author may have created a symbolic link to any path on the host.
        real_paths = sorted(path for path in candidates if path.exists() and path.resolve() == path)
        return {str(path.relative_to(root)): path for path in real_paths if candidates.isdisjoint(path.parents)}


def _find_home_dependencies() -> dict[str, Path]:
    home = Path.home()
    cargo_home = Path(os.environ.get("CARGO_HOME") or home / ".cargo")
    go_path = Path(os.environ.get("GOPATH", "").partition(":")[0] or home / "go")
    candidates = {
        "go/pkg/mod": Path(os.environ.get("GOMODCACHE") or go_path / "pkg/mod"),
        ".cargo/registry": cargo_home / "registry",
        ".cargo/git": cargo_home / "git",
        **{str(path.relative_to(home)): path for path in home.glob(".local/lib/python3*")},
    }
    return {relative_path: path for relative_path, path in candidates.items() if path.is_dir()}


def _list_required_programs(policy: Policy, root: Path) -> list[str]:
    """Return each word in the commands of `policy` that may name a host program.

    A relative path refers to the checkout, never to the host, and is omitted.
    """
    commands: list[list[str]] = list(policy.commands.model_dump().values())
    commands += [section.command for section in (policy.prepare, policy.mutation) if section]
    words = {word for command in commands for word in re.findall(r"[\w./+-]+", " ".join(command))}
    absolute_paths = {command[0] for command in commands if command and os.path.isabs(command[0])}
    programs = sorted({*_DEFAULT_PROGRAMS, *absolute_paths, *(word for word in words if "/" not in word)})
    if not policy.prepare:
        # A virtual environment that is not on PATH still needs the interpreter that it links to.
        programs += [f"{root}/{name}/bin/python" for name in _VIRTUALENV_NAMES]
    return programs


def _find_editable_packages(installations: Iterable[Path]) -> Iterator[Path]:
    """Yield the packages that `installations` import from other checkouts, but no other files of those checkouts."""
    for installation in installations:
        for pattern in _SITE_PACKAGES_PATTERNS:
            for site_packages in installation.glob(pattern):
                for path in _list_editable_targets(site_packages):
                    if path.suffix == ".py" or (path / "__init__.py").exists():
                        yield path


def _list_editable_targets(site_packages: Path) -> Iterator[Path]:
    """Yield the paths that the `.pth` files and setuptools finders in `site_packages` may import from."""
    for pth_file in site_packages.glob("*.pth"):
        for line in os.fsdecode(pth_file.read_bytes()).splitlines():
            if line.startswith("/"):
                yield from Path(line).glob("*")
    for finder in site_packages.glob("__editable__*_finder.py"):
        for path in re.findall(r"': '(/[^']+)'", os.fsdecode(finder.read_bytes())):
            yield Path(path)
            yield Path(f"{path}.py")


def _find_distribution_root(program: Path) -> Path | None:
    """Return the Go release or conda environment that contains `program`, which needs the whole directory."""
    root = program.resolve().parent.parent
    return root if (root / "pkg/tool").is_dir() or (root / "conda-meta").is_dir() else None
