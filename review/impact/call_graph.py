"""An approximate call graph of one commit. Calls are matched by names and imports, without type inference."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from ..syntax.identifiers import split_identifier
from ..syntax.modules import get_language_family, get_module_path
from ..syntax.outline import Function, Outline, Reference
from ..vcs.file_types import is_test_file
from ..vcs.git import Repository
from .cache import get_default_cache_directory
from .name_resolver import NameResolver
from .source_index import SourceIndex

MAX_HOPS = 3
_CONSTRUCTOR_NAMES = ("__init__", "__new__", "__post_init__", "constructor")
_SELF_NAMES = ("self", "cls", "this", "Self")
_SETUP_METHOD_NAMES = ("setUp", "setUpClass", "setUpTestData", "asyncSetUp", "setup_method", "setup_class")
# Built-in types have these methods too, so a call counts only if the receiver's name resembles the class name.
_COMMON_METHOD_NAMES = frozenset(
    {"get", "set", "add", "pop", "push", "append", "insert", "remove", "delete", "update", "clear", "copy", "clone"}
    | {"items", "keys", "values", "has", "len", "next", "map", "filter", "join", "read", "write", "close", "string"}
)


class CallSite(NamedTuple):
    """The location of a reference. `function` is the enclosing function, or None at the top level."""

    path: str
    line: int
    function: Function | None


class ReachingTest(NamedTuple):
    """A test that calls a function. `hops` is the length of the call chain: 1 for a direct call."""

    path: str
    name: str
    owner: str
    line: int
    hops: int


def is_runnable_test(path: str, function: Function) -> bool:
    """Return whether a test runner would run `function`, which is defined in the file `path`."""
    return function.is_test and (is_test_file(path) or path.endswith(".rs"))


class CallGraph:
    """Finds the callers of functions among the files in `index`, loading outlines on demand.

    Attributes:
        skipped_paths: The source files that are too large to index, whose calls are therefore missing.
    """

    def __init__(self, index: SourceIndex) -> None:
        self.skipped_paths = index.skipped_paths
        self._index = index
        self._resolver = NameResolver(index)
        self._callers_by_function: dict[tuple[str, str], list[CallSite]] = {}
        # Memoized per instance. Decorating the methods would keep every instance alive.
        self._get_references = cache(self._group_references_by_name)
        self._get_method_owners = cache(self._find_method_owners)

    @classmethod
    def from_commit(cls, repository: Repository, commit: str, cache_directory: Path | None = None) -> Self:
        """Index `commit` of `repository`. `cache_directory` defaults to the user's cache directory."""
        return cls(SourceIndex(repository, commit, cache_directory or get_default_cache_directory()))

    def get_outline(self, path: str) -> Outline | None:
        """Return the outline of `path`, or None if the file is not indexed."""
        return self._index.get_outline(path)

    def find_references(self, name: str) -> list[CallSite]:
        """Return every reference to `name`, without resolving which definition it refers to."""
        paths = self._index.find_paths_with_word(name)
        self._index.load_outlines(paths)
        return [
            CallSite(path, reference.line, function)
            for path in paths
            for reference, function in self._get_references(path).get(name, ())
        ]

    def find_callers(self, path: str, function: Function) -> list[CallSite]:
        """Return the calls of `function`, defined in `path`, sorted by location. Recursive calls are excluded."""
        key = (path, function.symbol)
        if key not in self._callers_by_function:
            candidates = self._find_candidate_paths(path, function)
            self._index.load_outlines(candidates)
            owner, name = _get_call_name(path, function)
            sites: list[CallSite] = []
            for caller in candidates:
                if owner:
                    sites += self._find_method_calls(caller, path, owner, name)
                else:
                    sites += self._find_function_calls(caller, path, name)
            by_location = {
                (site.path, site.line): site for site in sites if (site.path, site.function) != (path, function)
            }
            self._callers_by_function[key] = [by_location[location] for location in sorted(by_location)]
        return self._callers_by_function[key]

    def preload_callers(self, functions: Iterable[tuple[str, Function]]) -> None:
        """Load, in one batch, the outlines of all files that may call `functions`, given as (path, function)."""
        functions = list(functions)
        self._index.load_outlines(path for path, _ in functions)
        self._index.load_outlines(
            candidate for path, function in functions for candidate in self._find_candidate_paths(path, function)
        )

    def find_reaching_tests(self, path: str, function: Function, max_hops: int = MAX_HOPS) -> list[ReachingTest]:
        """Return the tests that reach `function`, defined in `path`, within `max_hops` calls, nearest first."""
        tests: dict[tuple[str, int], ReachingTest] = {}
        visited = {(path, function.symbol)}
        frontier = [(path, function)]
        for hops in range(1, max_hops + 1):
            self.preload_callers(
                (callee_path, callee)
                for callee_path, callee in frontier
                if (callee_path, callee.symbol) not in self._callers_by_function
            )
            sites = [site for callee_path, callee in frontier for site in self.find_callers(callee_path, callee)]
            frontier = list[tuple[str, Function]]()
            for site in sites:
                if not site.function or (site.path, site.function.symbol) in visited:
                    continue
                visited.add((site.path, site.function.symbol))
                running_tests = self._find_tests_running(site.path, site.function)
                if not running_tests:
                    frontier.append((site.path, site.function))
                for test in running_tests:
                    reaching_test = ReachingTest(site.path, test.name, test.owner, test.line, hops)
                    tests.setdefault((site.path, test.line), reaching_test)
        return sorted(tests.values(), key=lambda test: (test.hops, test.path, test.line))

    def _group_references_by_name(self, path: str) -> dict[str, list[tuple[Reference, Function | None]]]:
        references: defaultdict[str, list[tuple[Reference, Function | None]]] = defaultdict(list)
        if outline := self.get_outline(path):
            for function in (None, *outline.functions):
                for reference in function.references if function else outline.references:
                    references[reference.name].append((reference, function))
        return references

    def _is_default_export(self, path: str, name: str) -> bool:
        outline = self.get_outline(path)
        return outline is not None and outline.default_export == name

    def _find_candidate_paths(self, path: str, function: Function) -> list[str]:
        """Return the files that may call `function`, using only the word index."""
        _, name = _get_call_name(path, function)
        candidates = self._index.find_paths_with_word(name)
        if self._is_default_export(path, name):
            # A default export can be imported under any name, so search for its module's name too.
            module_name = re.split(r"\W", get_module_path(path))[-1]
            candidates = [*candidates, *self._index.find_paths_with_word(module_name)]
        family = get_language_family(path)
        return [candidate for candidate in candidates if get_language_family(candidate) == family]

    def _find_function_calls(self, caller: str, definition_path: str, name: str) -> Iterator[CallSite]:
        resolver = self._resolver
        exported_names = (name, "default", "") if self._is_default_export(definition_path, name) else (name,)
        aliases = {
            item.local_name
            for items in resolver.get_imports(caller).values()
            for item in items
            if item.name in exported_names and resolver.is_imported_from(caller, item.module, definition_path, name)
        }
        for local_name in sorted({name, *aliases}):
            for reference, enclosing_function in self._get_references(caller).get(local_name, ()):
                if reference.qualifier:
                    is_call = local_name == name and resolver.is_qualified_reference(
                        caller, reference.qualifier, definition_path, name
                    )
                else:
                    is_call = local_name in aliases or resolver.is_in_scope(caller, definition_path, name)
                if is_call:
                    yield CallSite(caller, reference.line, enclosing_function)

    def _find_method_owners(self, name: str) -> dict[str, set[str]]:
        """Return, by file, the classes that define a method called `name`."""
        paths = self._index.find_paths_with_word(name)
        self._index.load_outlines(paths)
        owners_by_path: dict[str, set[str]] = {}
        for path in paths:
            outline = self.get_outline(path)
            if outline and (owners := {function.owner for function in outline.functions if function.name == name}):
                owners_by_path[path] = owners
        return owners_by_path

    def _find_method_calls(self, caller: str, definition_path: str, owner: str, name: str) -> Iterator[CallSite]:
        """Yield the calls of the method `owner.name` in `caller`.

        The receiver's type is unknown, so either the class must be visible in `caller` or `name` must be unique.
        """
        references = self._get_references(caller).get(name, ())
        calls = [
            (reference.qualifier, CallSite(caller, reference.line, function))
            for reference, function in references
            if reference.qualifier
        ]
        if not calls:
            return
        owners_by_path = self._get_method_owners(name)
        has_one_owner = len(owners_by_path) == 1 and len(owners_by_path.get(definition_path, ())) == 1
        is_unique_name = has_one_owner and len(split_identifier(name)) > 1
        if not (is_unique_name or self._resolver.is_class_visible(caller, definition_path, owner)):
            return
        for qualifier, site in calls:
            receiver = qualifier.rpartition(".")[2]
            if qualifier in _SELF_NAMES and site.function and site.function.owner in owners_by_path.get(caller, ()):
                is_call = caller == definition_path and site.function.owner.rpartition(".")[2] == owner
            elif qualifier in _SELF_NAMES or receiver == owner:
                is_call = True
            elif name.lower() in _COMMON_METHOD_NAMES:
                is_call = receiver == "?" or not set(split_identifier(owner)).isdisjoint(split_identifier(receiver))
            else:
                imports = self._resolver.get_imports(caller).get(qualifier.partition(".")[0], ())
                is_module = any(not item.name for item in imports)
                is_other_type = caller.endswith(".rs") and receiver[0].isupper()
                is_call = is_unique_name or not (is_module or is_other_type)
            if is_call:
                yield site

    def _find_tests_running(self, path: str, function: Function) -> list[Function]:
        """Return `function` if it is a test, or all tests of its class if it is a setup method."""
        outline = self.get_outline(path)
        candidates = [function]
        if outline and function.name in _SETUP_METHOD_NAMES:
            candidates = [method for method in outline.functions if method.owner == function.owner]
        return [candidate for candidate in candidates if is_runnable_test(path, candidate)]


def _get_call_name(path: str, function: Function) -> tuple[str, str]:
    """Return the (class name, function name) by which `function` is called. The class name is "" for a plain call."""
    owner = function.owner.rpartition(".")[2]
    if owner and function.name in _CONSTRUCTOR_NAMES:
        return "", owner
    is_rust_module = path.endswith(".rs") and owner.islower()
    return ("" if is_rust_module else owner), function.name
