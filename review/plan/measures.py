"""Measures the files and symbols of a proposal against the base commit."""

import posixpath
import re
from functools import cache

from ..impact.call_graph import CallGraph, CallSite
from ..models.proposal import PlannedFile, PlannedSymbol, Proposal
from ..syntax.changes import collect_exports
from ..syntax.modules import get_language_family
from ..syntax.outline import Outline
from ..syntax.parser import parse_source
from ..vcs.diff import decode_text
from ..vcs.file_types import is_source_file, is_test_file
from ..vcs.git import Repository
from .rules import FileMeasure, Measures, SymbolMeasure


def _get_package(path: str) -> tuple[str, str] | None:
    """Return the directory and language of `path`, or None if it is not production code."""
    language = get_language_family(path)
    if language is None or is_test_file(path):
        return None
    return posixpath.dirname(path), language


def _is_in_test_code(site: CallSite) -> bool:
    return is_test_file(site.path) or bool(site.function and site.function.is_test)


class _BaseAnalyzer:
    """Looks up planned files and symbols in the base commit."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository = repository
        self._commit = commit
        self._tree = repository.read_tree(commit)
        self._packages = set(map(_get_package, self._tree))
        self._get_exports = cache(self._read_exports)
        self.call_graph = CallGraph.from_commit(repository, commit)

    def _get_valid_outline(self, path: str) -> Outline | None:
        outline = self.call_graph.get_outline(path)
        return outline if outline and not outline.error_line else None

    def _read_text(self, path: str) -> str:
        return decode_text(path, self._repository.read_file(self._commit, path) or b"") or ""

    def _read_exports(self, path: str) -> list[str]:
        return list(collect_exports(path, parse_source(path, self._read_text(path))))

    def _has_identifier(self, path: str, name: str) -> bool:
        return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self._read_text(path)) is not None

    def _count_indirect_tests(self, sites: list[CallSite]) -> int:
        """Count the tests that reach a type or constant through the functions that use it at `sites`."""
        functions = {(site.path, site.function.symbol): site.function for site in sites if site.function}
        reaching_tests = {
            test
            for (path, _), function in functions.items()
            for test in self.call_graph.find_reaching_tests(path, function, max_hops=2)
        }
        return len(reaching_tests) + sum(function.is_test for function in functions.values())

    def measure_file(self, file: PlannedFile) -> FileMeasure:
        base_path = file.old_path or file.path
        package = _get_package(file.path)
        outline = self._get_valid_outline(base_path)
        exists = base_path in self._tree
        is_removed_or_moved = file.change in ("delete", "rename")
        return FileMeasure(
            exists=exists,
            target_exists=file.path in self._tree,
            starts_package=package is not None and package not in self._packages,
            is_measured=outline is not None or not exists or not is_source_file(base_path),
            exports=len(self._get_exports(base_path)) if outline and is_removed_or_moved else 0,
        )

    def measure_symbol(self, symbol: PlannedSymbol, base_path: str) -> SymbolMeasure:
        """Measure `symbol`, whose file is at `base_path` before the change."""
        outline = self._get_valid_outline(base_path)
        if outline is None:
            return SymbolMeasure(found=None if base_path in self._tree else False)
        graph = self.call_graph
        is_exported = any(map(symbol.matches_symbol, self._get_exports(base_path)))
        if functions := [function for function in outline.functions if symbol.matches_symbol(function.symbol)]:
            sites = [site for function in functions for site in graph.find_callers(base_path, function)]
            tests = {test for function in functions for test in graph.find_reaching_tests(base_path, function)}
            test_count = len(tests)
        elif is_exported or (symbol.change != "add" and self._has_identifier(base_path, symbol.bare_name)):
            sites = graph.find_references(symbol.bare_name)
            test_count = self._count_indirect_tests(sites)
        else:
            return SymbolMeasure(found=False)
        reference_count = sum(not _is_in_test_code(site) for site in sites)
        return SymbolMeasure(found=True, exported=is_exported, references=reference_count, tests=test_count)


def measure_proposal(proposal: Proposal, repository: Repository, commit: str) -> Measures:
    """Measure each file and symbol in `proposal` against `commit` of `repository`."""
    analyzer = _BaseAnalyzer(repository, commit)
    old_paths = {file.path: file.old_path for file in proposal.files if file.old_path}
    return Measures(
        files=[analyzer.measure_file(file) for file in proposal.files],
        symbols=[
            analyzer.measure_symbol(symbol, old_paths.get(symbol.path, symbol.path)) for symbol in proposal.symbols
        ],
        unindexed_files=len(analyzer.call_graph.skipped_paths),
    )
