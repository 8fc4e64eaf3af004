"""Resolve import specifiers to files.

No build configuration is read, so an absolute specifier is matched against the ends of the repository's paths.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile

from ..vcs.file_types import get_language

_MODULE_SUFFIX = re.compile(
    r"(?:(?:^|/)__init__)?\.py[iw]?$|(?:(?:^|/)index)?(?:\.d)?\.[cm]?[jt]sx?$|(?:(?:^|/)(?:mod|lib|main))?\.rs$"
)
_RUST_STANDARD_CRATES = ("std", "core", "alloc")


def get_module_path(path: str) -> str:
    """Return `path` without its extension, or its directory if that is what an import refers to."""
    return posixpath.dirname(path) if path.endswith(".go") else _MODULE_SUFFIX.sub("", path)


@lru_cache(maxsize=2**16)
def get_language_family(path: str) -> str | None:
    """Return the language of `path`, treating TypeScript as JavaScript. Files of one family can call each other."""
    language = get_language(path)
    return "javascript" if language == "typescript" else language


class ModuleResolver:
    """Resolves imports among the source files `paths`."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._files_by_module: defaultdict[tuple[str | None, str], list[str]] = defaultdict(list)
        self._modules_by_name: defaultdict[tuple[str | None, str], set[str]] = defaultdict(set)
        for path in paths:
            module = get_module_path(path)
            family = get_language_family(path)
            self._files_by_module[family, module].append(path)
            while module:
                # A package is imported by the name of the directory that contains its `src`.
                name = posixpath.basename(module.removesuffix("/src")).replace("-", "_")
                self._modules_by_name[family, name].add(module)
                module = posixpath.dirname(module)

    def get_files(self, family: str | None, module: str) -> list[str]:
        """Return the files of the language `family` that make up `module`."""
        return self._files_by_module.get((family, module), [])

    def resolve_import(self, importer: str, specifier: str) -> set[str]:
        """Return the modules that `specifier` may refer to in the file `importer`; none for an external package."""
        family = get_language_family(importer)
        directory = posixpath.dirname(importer)
        if family == "python":
            return self._resolve_python_import(directory, specifier)
        if family == "javascript":
            return self._resolve_javascript_import(directory, specifier)
        if family == "go":
            return self._resolve_go_import(directory, specifier)
        return self._resolve_rust_import(importer, specifier)

    def _resolve_python_import(self, directory: str, specifier: str) -> set[str]:
        name = specifier.lstrip(".")
        if dot_count := len(specifier) - len(name):
            return {_join_path(directory, "../" * (dot_count - 1) + name.replace(".", "/"))}
        return self._match_path_suffix("python", name.split("."), directory)

    def _resolve_javascript_import(self, directory: str, specifier: str) -> set[str]:
        path = _MODULE_SUFFIX.sub("", specifier)
        if specifier.startswith("."):
            return {get_module_path(_join_path(directory, path) + ".js")}
        return self._match_path_suffix("javascript", path.split("/"), directory)

    def _resolve_go_import(self, directory: str, specifier: str) -> set[str]:
        components = _MODULE_SUFFIX.sub("", specifier).split("/")
        modules = self._match_path_suffix("go", components, directory)
        if "." in components[0]:
            return modules or {""}  # It may be the package in the repository's root.
        return modules if len(components) > 1 else set()  # A bare name such as `errors` is in the standard library.

    def _resolve_rust_import(self, importer: str, specifier: str) -> set[str]:
        directory = posixpath.dirname(importer)
        first, *rest = re.split(r"\.|::", specifier)
        if first in _RUST_STANDARD_CRATES:
            return set()
        if first not in ("crate", "super", "self"):
            modules = self._match_path_suffix("rust", [first, *rest], directory)
            return modules if modules or rest else {"src"}

        # An inline module has no file of its own, so even `super` may refer to the importing file.
        bases = [get_module_path(importer)]
        if first == "crate":
            bases.append(importer[: importer.rfind("src/") + len("src")] if "src/" in importer else directory)
        elif first == "super":
            bases.append(posixpath.dirname(get_module_path(importer)))
        relative_path = "/".join(".." if name == "super" else name for name in rest)
        return {_join_path(base, relative_path) for base in bases}

    def _match_path_suffix(self, family: str, components: list[str], directory: str) -> set[str]:
        """Return the modules whose paths end in the most of `components`, preferring those in `directory`."""
        components = [component.replace("-", "_") for component in components]
        scores: dict[str, tuple[int, bool]] = {}
        for module in self._modules_by_name.get((family, components[-1]), ()):
            module_components = [name for name in module.replace("-", "_").split("/") if name != "src"]
            pairs = zip(reversed(module_components), reversed(components), strict=False)
            match_length = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            # `import json` does not refer to `app/json.py` if `app` is itself a package.
            if family != "python" or not self._is_inside_python_package(module, match_length):
                scores[module] = (match_length, posixpath.dirname(module) == directory)
        best_score = max(scores.values(), default=None)
        return {module for module, score in scores.items() if score == best_score}

    def _is_inside_python_package(self, module: str, match_length: int) -> bool:
        parent = "/".join(module.split("/")[:-match_length])
        return bool(parent) and f"{parent}/__init__.py" in self.get_files("python", parent)


def _join_path(directory: str, relative_path: str) -> str:
    path = posixpath.normpath(posixpath.join(directory, relative_path))
    return "" if path == "." else path
