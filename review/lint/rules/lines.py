"""Rules that match the changed lines of source code. Each rule reports at most one signal for a file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ...models.signal import Severity, Signal
from ...syntax.identifiers import split_identifier
from ...vcs.file_types import get_language, get_suffix, is_auxiliary_code, is_dependency_file, is_lock_file
from ..file_view import FileVersion, FileView, LinePredicate, find_unmatched_lines
from .database import is_database_write

MIN_BRANCH_GROWTH = 5
_AUTH_PREFILTER = re.compile(r"(?i)auth|perm|role|admin|superuser|jwt|crypt|argon|csrf|cors|login")
_AUTH_NAME = re.compile(
    r"\b(?:(?:un)?authori[sz]\w+|(?:un)?authentica\w+|jwt|b ?crypt|argon 2|csrf|cors|permissions?(?! error| denied)"
    r"|login required|is (?:admin|superuser)|(?:has|check|requires?|verify) (?:any )?(?:roles?|perms?|auth|admin))\b"
)
_AUTH_STRING = re.compile(
    r"""["'](?:Authorization["']|Access-Control-Allow-)|\brole\b["'\]]{0,2} ?[!=]==? ?["']admin"""
)
_DYNAMIC_EXECUTION = re.compile(
    r"(?<![\w.$])(?<!def )(?<!function )(?<!fn )(?<!func )(?:eval|exec|execSync|execFile(?:Sync)?|spawnSync|popen|Popen"
    r"|shell_exec|__import__)\(|\bnew Function\(|\b(?:window|globalThis)\.eval\(|\bvm\.run\w+\("
    r"|\bsubprocess\.(?:run|call|check_call|check_output|Popen|get\w*output)\(|\bos\.(?:system|popen|exec\w+|spawn\w+)\("
    r"|\bcreate_subprocess_\w+\(|\b(?:child_process|cp)\.(?:exec|spawn|fork)\w*\(|\bshell ?[=:] ?[Tt]rue"
    r"|\bexec\.Command\w*\(|\bsyscall\.Exec\(|\bCommand::new\(|getRuntime\(\)\.exec\(|\bnew ProcessBuilder\b"
    r"|\b(?:pickle|marshal)\.loads?\(|\byaml\.unsafe_load\("
    r"|\.(?:inner|outer)HTML ?\+?=(?!=)|\bdangerouslySetInnerHTML\b|\.insertAdjacentHTML\(|\bdocument\.write\("
    r"|\bmark_safe\(|\btemplate\.HTML\("
)
_SHELL_DYNAMIC_EXECUTION = re.compile(r"(?:^|[;&|])\s*+eval |\| ?(?:ba)?sh\b")
_JAVASCRIPT_DYNAMIC_EXECUTION = re.compile(r"(?<![\w.])spawn\(")
_SUPPRESSION_COMMENT = re.compile(
    r"#\s*(?:type: ?ignore|(?:ruff: |flake8: )?noqa|pyright: ?ignore|pylint: ?disable|mypy: ?ignore-errors|nosec)\b"
    r"|(?://|/\*+)\s*(?:nolint|eslint-disable|@ts-(?:ignore|nocheck|expect-error)|biome-ignore|lint:ignore)\b"
)
_UNCHECKED_CODE = re.compile(
    r"\bas any\b|(?<![\w>])<any>|\bcast\((?:typing\.|t\.)?Any\b|\bunsafe(?: ?\{| fn| impl|\.[A-Z])"
)
# URLs at w3.org and json-schema.org identify XML namespaces and schemas, and are never fetched.
_URL = re.compile(r"""["'`](?:https?|wss?|ftp)://(?!(?:www\.)?(?:w3|json-schema)\.org)\w""")
_URL_IN_MANIFEST = re.compile(r"^(?!\s*+(?:#|//|<!--))[^#]*?\b(?:https?|git|ssh)://\w")
_NETWORK_CALL = re.compile(
    r"(?<![\w.])(?<!def )(?<!function )(?<!fn )(?:fetch|urlopen|axios)\(|\.urlopen\("
    r"|\bnew (?:WebSocket|XMLHttpRequest)\b"
    r"|\b(?:requests|httpx|aiohttp|axios|https?)\.(?i:get|post|put|patch|delete|head|request|stream|(?:async)?client"
    r"|(?:client)?session|newrequest\w*|listenandserve\w*|createserver)\(|\bsocket\.(?:socket|create_connection)\("
    r"|\b(?:net|grpc|tls)\.(?:Dial|Listen|connect)\w*\(|\breqwest::|\b(?:TcpStream::connect|TcpListener::bind)\("
)
_ERROR_HANDLING = re.compile(
    r"^\s*(?:except\b|rescue\b)|\bcatch ?[({]|\bsuppress\(|\bpanic!?\(|\brecover\(\)|\berrors\.Wrapf?\(|\.map_err\("
    r"|\bcatch_unwind\(|^\s*raise .{1,200} from \w"
)
_PUBLIC_DECLARATION = re.compile(r"\s*+(?:public|export (?:default|const|let|function|class|async))\b(?!:)")
_TODO = re.compile(r"\b(?:TODO|FIXME|HACK|XXX)\b")
_BRANCH = re.compile(r"^[\s})]*(?:if|elif|else if|for|while|case|except|catch|switch|match)\b(?! ?[=.])")


def _is_access_control(version: FileVersion, line: int) -> bool:
    code = version.code_lines[line]
    if _AUTH_STRING.search(version.uncommented_lines[line]):
        return True
    if not _AUTH_PREFILTER.search(code) or version.is_import_line(line):
        return False
    return any(_AUTH_NAME.search(" ".join(split_identifier(name))) for name in re.findall(r"\w+", code))


def _is_dynamic_execution(version: FileVersion, line: int) -> bool:
    code = version.code_lines[line]
    if _DYNAMIC_EXECUTION.search(code):
        return True
    if get_suffix(version.path) in ("", "sh", "bash", "zsh"):
        return bool(_SHELL_DYNAMIC_EXECUTION.search(code))
    is_javascript = get_language(version.path) in ("javascript", "typescript")
    return is_javascript and bool(_JAVASCRIPT_DYNAMIC_EXECUTION.search(code))


def _is_network_access(version: FileVersion, line: int) -> bool:
    return bool(_NETWORK_CALL.search(version.code_lines[line]) or _URL.search(version.uncommented_lines[line]))


def _is_error_handling(version: FileVersion, line: int) -> bool:
    code = version.code_lines[line]
    wraps_go_error = "Errorf(" in code and "%w" in version.uncommented_lines[line]
    return wraps_go_error or bool(_ERROR_HANDLING.search(code))


def _is_public_declaration(version: FileVersion, line: int) -> bool:
    """Match only in languages that have no parser. `symbols` covers the others."""
    if get_language(version.path) or is_auxiliary_code(version.path):
        return False
    return bool(_PUBLIC_DECLARATION.match(version.code_lines[line]))


def _is_suppression(version: FileVersion, line: int) -> bool:
    comment = version.comments.get(line, "")
    return bool(_SUPPRESSION_COMMENT.search(comment) or _UNCHECKED_CODE.search(version.code_lines[line]))


def _is_todo(version: FileVersion, line: int) -> bool:
    return bool(_TODO.search(version.comments.get(line, "")) or "todo!(" in version.code_lines[line])


def _is_branch(version: FileVersion, line: int) -> bool:
    return bool(_BRANCH.match(version.code_lines[line]))


@dataclass(frozen=True, slots=True)
class _LineRule:
    kind: str
    severity: Severity
    predicate: LinePredicate
    added_summary: str
    removed_summary: str = ""
    """Empty if removing a matching line is not a risk."""


_LINE_RULES = (
    _LineRule(
        "auth_change", "high", _is_access_control, "Access control code changed", "Access control code was removed"
    ),
    _LineRule("database_write", "high", is_database_write, "A database write changed", "A database write was removed"),
    _LineRule("dynamic_execution", "high", _is_dynamic_execution, "Runs code or a process, or writes raw HTML"),
    _LineRule(
        "network_change",
        "medium",
        _is_network_access,
        "A network call or address changed",
        "A network call was removed",
    ),
    _LineRule(
        "error_handling_change", "medium", _is_error_handling, "Error handling changed", "Error handling was removed"
    ),
    _LineRule(
        "public_api_change",
        "medium",
        _is_public_declaration,
        "A public declaration changed",
        "A public name was removed",
    ),
)


def find_line_signals(view: FileView) -> Iterator[Signal]:
    """Yield the signals for the added and removed lines of `view`."""
    for rule in _LINE_RULES:
        yield from _apply_line_rule(view, rule)
    yield from _check_manifest_urls(view)
    yield from _check_suppressions(view)
    yield from _check_todos(view)
    yield from _check_branch_growth(view)


def _apply_line_rule(view: FileView, rule: _LineRule) -> Iterator[Signal]:
    added_lines = view.new.filter_changed_lines(rule.predicate)
    removed_lines = view.old.filter_changed_lines(rule.predicate)
    if lines := find_unmatched_lines(view.new, added_lines, view.old, removed_lines):
        yield view.create_grouped_signal(rule.kind, rule.severity, rule.added_summary, view.new, lines)
    elif rule.removed_summary and (lines := find_unmatched_lines(view.old, removed_lines, view.new, added_lines)):
        yield view.create_grouped_signal(rule.kind, rule.severity, rule.removed_summary, view.old, lines)


def _find_manifest_url_lines(version: FileVersion) -> list[int]:
    if not is_dependency_file(version.path) or is_lock_file(version.path) or version.is_code:
        return []
    return [line for line in version.changed_lines if _URL_IN_MANIFEST.search(version.raw_lines[line])]


def _check_manifest_urls(view: FileView) -> Iterator[Signal]:
    added_lines = _find_manifest_url_lines(view.new)
    removed_lines = _find_manifest_url_lines(view.old)
    if lines := find_unmatched_lines(view.new, added_lines, view.old, removed_lines):
        yield view.create_grouped_signal(
            "network_change", "medium", "An address in a manifest changed", view.new, lines
        )


def _check_suppressions(view: FileView) -> Iterator[Signal]:
    added_lines = view.new.filter_changed_lines(_is_suppression)
    removed_lines = view.old.filter_changed_lines(_is_suppression)
    # Editing a line that already has a suppression does not add one.
    if len(added_lines) > len(removed_lines):
        lines = find_unmatched_lines(view.new, added_lines, view.old, removed_lines)
        summary = "A type, lint or safety check is suppressed"
        yield view.create_grouped_signal("type_suppression", "high", summary, view.new, lines)


def _check_todos(view: FileView) -> Iterator[Signal]:
    removed_lines = view.old.filter_changed_lines(_is_todo, include_tests=True)
    added_lines = view.new.filter_changed_lines(_is_todo, include_tests=True)
    existing_comments = {view.old.comments.get(line, "").strip() for line in removed_lines}
    if lines := [line for line in added_lines if view.new.comments.get(line, "").strip() not in existing_comments]:
        yield view.create_grouped_signal("todo_added", "low", "Work is marked as unfinished", view.new, lines)


def _check_branch_growth(view: FileView) -> Iterator[Signal]:
    growth = len(view.new.filter_changed_lines(_is_branch)) - len(view.old.filter_changed_lines(_is_branch))
    if growth >= MIN_BRANCH_GROWTH:
        yield Signal.create("branch_growth", "medium", view.path, f"{growth} more lines branch than before")
