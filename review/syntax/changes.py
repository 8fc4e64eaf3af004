"""Find the functions and exports that a change adds, modifies or removes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from ..vcs.diff import Change, ChangedFile
from ..vcs.file_types import get_language, is_test_file
from .modules import get_language_family, get_module_path
from .nodes import get_structure_tokens
from .outline import Export, Function
from .parser import ParsedSource, parse_source

type _ExportTable = dict[tuple[str, str], tuple[str, Export]]
"""Maps (namespace, symbol) to (path, export)."""

_PRIVATE_MODULE_PATH = re.compile(r"(?:^|/)_(?!_init__\.)[^/]*(?:/.*)?\.pyi?$|(?:^|/)setup\.py$")
_FORMATTING_BYTES = b" \t\n\r,;()'\"\\"
_parse_cache: WeakKeyDictionary[ChangedFile, tuple[ParsedSource | None, ParsedSource | None]] = WeakKeyDictionary()


class FunctionChange(NamedTuple):
    """A changed function. `old` is None if it was added, and `new` is None if it was removed."""

    path: str
    old: Function | None
    new: Function | None


class ExportChange(NamedTuple):
    """A change to the public API. `old` and `new` are signatures. A removal's `path` and `line` refer to the base."""

    path: str
    symbol: str
    change: Literal["add", "signature", "remove"]
    line: int
    old: str
    new: str


def parse_changed_file(file: ChangedFile) -> tuple[ParsedSource | None, ParsedSource | None]:
    """Parse the old and the new version of `file`, with caching. Each is None if absent or not parsable."""
    if file.too_large:
        return None, None
    if file not in _parse_cache:
        _parse_cache[file] = (
            parse_source(file.old_path, file.old_text) if file.old and file.old.is_file else None,
            parse_source(file.path, file.new_text) if file.new and file.new.is_file else None,
        )
    return _parse_cache[file]


def find_changed_functions(file: ChangedFile) -> list[FunctionChange]:
    """Return the removed, modified and added functions of `file`, ignoring edits to comments and formatting."""
    if _was_parsing_skipped(file):
        return []
    old_source, new_source = parse_changed_file(file)
    old_functions = _index_functions(old_source)
    new_functions = _index_functions(new_source)
    changes = [
        FunctionChange(file.old_path, old, None) for key, old in old_functions.items() if key not in new_functions
    ]
    for key, new in new_functions.items():
        old = old_functions.get(key)
        if not (old and old_source and new_source and _is_equivalent(old_source, old, new_source, new)):
            changes.append(FunctionChange(file.path, old, new))
    return changes


def collect_exports(path: str, source: ParsedSource | None) -> dict[str, Export]:
    """Return the public API of `source`, the file at `path`, by symbol. The signatures of overloads are joined."""
    if source is None or is_test_file(path) or _PRIVATE_MODULE_PATH.search(path):
        return {}
    exports: dict[str, Export] = {}
    for export in source.outline.exports:
        existing = exports.setdefault(export.symbol, export)
        if export.signature not in existing.signature:
            exports[export.symbol] = existing._replace(signature=f"{existing.signature} | {export.signature}")
    if path.endswith("__init__.py") and b"__all__" not in source.data:
        for export in _find_package_reexports(path, source):
            exports.setdefault(export.symbol, export)
    return exports


def get_export_namespace(path: str) -> str:
    """Return a key for the module through which the exports of `path` are imported.

    All files of a Go package have the same key, as do `a.py` and `a/__init__.py`.
    """
    is_stub = path.endswith((".pyi", ".d.ts"))
    return f"{get_language_family(path)}:{get_module_path(path)}:{is_stub}"


def find_export_changes(change: Change) -> list[ExportChange]:
    """Return the changes to the public API in `change`. A move within one Go package is not a change."""
    old_exports: _ExportTable = {}
    new_exports: _ExportTable = {}
    imported_names: defaultdict[str, set[str]] = defaultdict(set)
    for file in change.files:
        if _was_parsing_skipped(file):
            continue
        old_source, new_source = parse_changed_file(file)
        old_exports |= _build_export_table(file.old_path, old_source)
        new_exports |= _build_export_table(file.path, new_source)
        if new_source and new_source.language != "go":
            imported_names[get_export_namespace(file.path)] |= {item.local_name for item in new_source.outline.imports}
    return [
        *_find_modified_and_removed_exports(old_exports, new_exports, imported_names),
        *_find_added_exports(old_exports, new_exports),
    ]


def _was_parsing_skipped(file: ChangedFile) -> bool:
    return file.new is not None and get_language(file.path) is not None and parse_changed_file(file)[1] is None


def _index_functions(source: ParsedSource | None) -> dict[tuple[str, int], Function]:
    """Key the functions by symbol and occurrence number, because overloads share a symbol."""
    occurrences = Counter[str]()
    functions: dict[tuple[str, int], Function] = {}
    for function in source.outline.functions if source else ():
        functions[function.symbol, occurrences[function.symbol]] = function
        occurrences[function.symbol] += 1
    return functions


def _is_equivalent(old_source: ParsedSource, old: Function, new_source: ParsedSource, new: Function) -> bool:
    old_node = old_source.get_function_node(old, outer=True)
    new_node = new_source.get_function_node(new, outer=True)
    if old_node.text == new_node.text:
        return True
    # Comparing bytes detects most edits and is much cheaper than comparing trees.
    old_bytes = old_source.data_without_comments[old_node.start_byte : old_node.end_byte]
    new_bytes = new_source.data_without_comments[new_node.start_byte : new_node.end_byte]
    if old_bytes.translate(None, _FORMATTING_BYTES) != new_bytes.translate(None, _FORMATTING_BYTES):
        return False
    return get_structure_tokens(old_node) == get_structure_tokens(new_node)


def _find_package_reexports(path: str, source: ParsedSource) -> Iterator[Export]:
    """Yield the public names that an `__init__.py` imports from its own package."""
    package = path.split("/")[-2:][0]
    for item in source.outline.imports:
        is_from_package = item.module.startswith(".") or package in item.module.split(".")
        if is_from_package and item.local_name[0] not in "_*":
            line = source.data.count(b"\n", 0, source.data.find(item.local_name.encode())) + 1
            yield Export(item.local_name, line, "")


def _build_export_table(path: str, source: ParsedSource | None) -> _ExportTable:
    namespace = get_export_namespace(path)
    return {(namespace, symbol): (path, export) for symbol, export in collect_exports(path, source).items()}


def _find_modified_and_removed_exports(
    old_exports: _ExportTable, new_exports: _ExportTable, imported_names: defaultdict[str, set[str]]
) -> Iterator[ExportChange]:
    for (namespace, symbol), (old_path, old) in old_exports.items():
        owner = symbol.rpartition(".")[0]
        top_level_name = symbol.partition(".")[0]
        # A symbol that is now imported from another module is still available, but its signature is not visible here.
        is_reexported = top_level_name in imported_names[namespace] and (
            get_language(old_path) == "python" or (namespace, top_level_name) in new_exports
        )
        if (namespace, symbol) in new_exports:
            new_path, new = new_exports[namespace, symbol]
            if new.signature != old.signature and (new.signature or not is_reexported):
                yield ExportChange(new_path, symbol, "signature", new.line, old.signature, new.signature)
            continue
        was_defined_here = bool(old.signature or owner) or not old_path.endswith("__init__.py")
        # The removal of a class is reported once, not for each member.
        was_owner_removed = (namespace, owner) in old_exports and (namespace, owner) not in new_exports
        if not (is_reexported and was_defined_here) and not was_owner_removed:
            yield ExportChange(old_path, symbol, "remove", old.line, old.signature, "")


def _find_added_exports(old_exports: _ExportTable, new_exports: _ExportTable) -> Iterator[ExportChange]:
    added_keys = new_exports.keys() - old_exports.keys()
    for (namespace, symbol), (path, export) in new_exports.items():
        # The addition of a class is reported once, not for each member.
        if (namespace, symbol) in added_keys and (namespace, symbol.rpartition(".")[0]) not in added_keys:
            yield ExportChange(path, symbol, "add", export.line, "", export.signature)
