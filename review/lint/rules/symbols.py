"""Rules for the public API, and for functions whose names relate to authorization or payments."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple, Self

from ....contract.formatting import format_list
from ...models.signal import Severity, Signal
from ...syntax.changes import ExportChange, find_changed_functions, find_export_changes
from ...syntax.identifiers import detect_sensitive_topic
from ...syntax.modules import get_language_family
from ...vcs.diff import Change
from ...vcs.file_types import is_auxiliary_code
from ..file_view import FileView, find_first_difference
from ..secrets import MAX_EXCERPT_LENGTH, format_redacted_line

MAX_SIGNATURE_SIGNALS_PER_FILE = 10
_MAX_LISTED_SYMBOLS = 3
_CONTEXT_LENGTH = 20
_SIGNATURE_TOKEN = re.compile(r'"[^"]*"|[=-]>|.')
_OPTIONAL_PARAMETER = re.compile(r"\*|\.\.\.|\w+\?")
_KIND_AND_LABEL_BY_TOPIC = {
    "auth": ("auth_change", "access"),
    "payment": ("sensitive_function_change", "money"),
}


class _Signature(NamedTuple):
    parameters: list[tuple[str, str | None]]
    """Each parameter's name and default value."""
    remainder: str
    """The text outside the parameter list: modifiers, type parameters and the return type."""

    @classmethod
    def from_text(cls, text: str) -> Self:
        prefix, _, suffix = text.partition("(")
        # For each parameter, its text split at each top-level "=".
        segments = [[""]]
        depth = 0
        for match in _SIGNATURE_TOKEN.finditer(suffix):
            token = match[0]
            if token in ("(", "[", "{"):
                depth += 1
            elif token in (")", "]", "}"):
                depth -= 1
            if depth < 0:
                parameters = [(name.strip(), "=".join(default) or None) for name, *default in segments if name.strip()]
                return cls(parameters, prefix + suffix[match.end() :])
            if depth == 0 and token == ",":
                segments.append([""])
            elif depth == 0 and token == "=":
                segments[-1].append("")
            else:
                segments[-1][-1] += token
        return cls([], text)

    def without_new_annotations(self, old: Self) -> Self:
        """Return this TypeScript signature without the return and parameter types that were inferred in `old`."""
        untyped_names = {name for name, _ in old.parameters if ":" not in name}
        parameters: list[tuple[str, str | None]] = []
        for name, default in self.parameters:
            untyped_name = name.partition(":")[0]
            parameters.append((untyped_name if untyped_name in untyped_names else name, default))
        remainder = old.remainder if self.remainder.startswith(f"{old.remainder}:") else self.remainder
        return self._replace(parameters=parameters, remainder=remainder)

    @property
    def positional_names(self) -> list[str]:
        return list(takewhile(lambda name: not name.startswith("*"), (name for name, _ in self.parameters)))


def find_sensitive_function_signals(view: FileView) -> Iterator[Signal]:
    """Yield a signal for each changed non-test function in `view` whose name suggests a sensitive topic."""
    for _, old, new in find_changed_functions(view.file):
        function = new or old
        version = view.new if new else view.old
        if not function or version.is_test_line(function.line):
            continue
        topic = detect_sensitive_topic(function.name)
        if topic is None:
            continue
        if old and new:
            action = "changed"
        elif new:
            action = "was added"
        else:
            action = "was removed"
        kind, label = _KIND_AND_LABEL_BY_TOPIC[topic]
        summary = f"{function.symbol}, whose name is about {label}, {action}"
        lines = [line for line in version.changed_lines if function.line <= line <= function.end_line] or [
            function.line
        ]
        yield view.create_signal(kind, "high", summary, version, lines[0], lines[-1], function.symbol)


def find_api_signals(change: Change, views: Sequence[FileView]) -> Iterator[Signal]:
    """Yield signals for the public API of each file in `views`, which are the files of `change`.

    A file has at most one signal for its additions, one for its removals, and one for each changed signature.
    """
    groups: defaultdict[tuple[str, str], list[ExportChange]] = defaultdict(list)
    for export_change in find_export_changes(change):
        groups[export_change.path, export_change.change].append(export_change)
    for view in views:
        is_auxiliary = is_auxiliary_code(view.file.old_path)
        breaking_severity: Severity = "low" if is_auxiliary else "high"
        compatible_severity: Severity = "low" if is_auxiliary else "medium"
        if (additions := groups[view.path, "add"]) and not is_auxiliary:
            summary = f"New in the public interface: {_format_symbols(additions)}"
            first = additions[0]
            yield view.create_signal("public_api_change", "medium", summary, view.new, first.line, symbol=first.symbol)
        if removals := groups[view.file.old_path, "remove"]:
            summary = f"Removed from the public interface: {_format_symbols(removals)}"
            first = removals[0]
            yield view.create_signal(
                "public_api_change", breaking_severity, summary, view.old, first.line, symbol=first.symbol
            )
        for export_change in groups[view.path, "signature"][:MAX_SIGNATURE_SIGNALS_PER_FILE]:
            severity = breaking_severity
            summary = f"The signature of {export_change.symbol} changed"
            old_signature = _Signature.from_text(export_change.old)
            new_signature = _Signature.from_text(export_change.new)
            is_declared_type_new = False
            if get_language_family(view.path) == "javascript":
                new_signature = new_signature.without_new_annotations(old_signature)
                is_declared_type_new = export_change.new.startswith(":") and not export_change.old.startswith(":")
            if is_declared_type_new or new_signature == old_signature:
                severity = "low"
                summary = f"A type annotation was added to {export_change.symbol}"
            elif _is_backward_compatible(old_signature, new_signature):
                severity = compatible_severity
                summary += ", but old calls still fit"
            yield Signal.create(
                "public_api_change",
                severity,
                view.path,
                summary,
                line=export_change.line,
                symbol=export_change.symbol,
                evidence=_format_signature_change(export_change),
            )


def _is_backward_compatible(old: _Signature, new: _Signature) -> bool:
    old_defaults = dict(old.parameters)
    new_defaults = dict(new.parameters)
    required_names = {
        name for name, default in new.parameters if default is None and not _OPTIONAL_PARAMETER.match(name)
    }
    # Go and Rust signatures list only types, so the same "name" can occur more than once.
    has_same_duplicate_count = len(new.parameters) - len(new_defaults) == len(old.parameters) - len(old_defaults)
    return (
        old.remainder == new.remainder
        and old.positional_names == new.positional_names[: len(old.positional_names)]
        and old_defaults.keys() - {"*"} <= new_defaults.keys()
        and has_same_duplicate_count
        and all(name in old_defaults and old_defaults[name] is None for name in required_names)
    )


def _format_symbols(changes: Sequence[ExportChange]) -> str:
    return format_list([change.symbol for change in changes], _MAX_LISTED_SYMBOLS)


def _format_signature_change(change: ExportChange) -> str:
    """Format "old → new" with secrets redacted. Long signatures start shortly before their first difference."""
    signatures = [format_redacted_line(text, change.path, truncate=False) for text in (change.old, change.new)]
    start = 0
    if max(map(len, signatures)) > MAX_EXCERPT_LENGTH:
        start = max(find_first_difference(*signatures) - _CONTEXT_LENGTH, 0)
    prefix = "…" if start else ""
    return " → ".join(prefix + signature[start : start + MAX_EXCERPT_LENGTH] for signature in signatures)
