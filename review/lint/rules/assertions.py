"""Find the assertions in test code that can fail, and classify each as exact or loose."""

import re
from collections.abc import Iterator, Set
from typing import NamedTuple, Self

from tree_sitter import Node

from ...syntax.modules import get_language_family
from ...syntax.nodes import get_children, get_field_text, get_line_range, get_node_text, get_start_line
from ..file_view import FileVersion, normalize_code

MAX_TAUTOLOGY_LENGTH = 500
"""Longer statements are not checked for tautologies, because those patterns backtrack."""
_MAX_EXIT_PREFIX_BYTES = 20

_NOT_A_DEFINITION = r"(?<!def )(?<!function )(?<!func )(?<!fn )"
_ASSERTION = re.compile(
    rf"{_NOT_A_DEFINITION}\b_?(?:(?:debug_|prop_)?[aA]ssert(?:[_A-Z]\w*+)?(?:\.\w+)*+(?:! ?[\[{{]|!? ?\()"
    r"|expect(?:TypeOf|\.soft|\.poll)?(?<!\.expect) ?[(<]|(?:pytest\.)?(?:raises|warns)\(|(?:self|pytest)\.fail\("
    r"|require\.[A-Z]\w*\(|[tb]\.(?:Error|Fatal|Fail)\w*\(|t\.(?:is|not|true|false|ok|throws\w*|\w*[eE]qual)\("
    r"|raise AssertionError)|(?:^|[:;])\s*+assert\b(?! ?\()|\.should\b|\bexpect$"
)
_ASSERTION_PREFILTER = re.compile(r"ssert|expect|raises|warns|fail|require|[tb]\.|should")
_CALLEE_NAME = re.compile(rf"\b{_NOT_A_DEFINITION}(\w++)\(")
_TRUTHY_CONSTANT = r"""(?:True|true|1|"[^"]*")"""
_TAUTOLOGY = re.compile(
    rf"(?:self\.)?assert(?:True|_|\.ok)?!?[ (]+(?:[^,]*(?: or |\|\| ?))?{_TRUTHY_CONSTANT} ?(?:[,);].*)?"
    rf"|assert .* or {_TRUTHY_CONSTANT}|assert ([^()=]+) == \1"
    r"|expect\(([^()]+)\)\.to(?:Be|Equal)\(\2\);?|expect\((?!.*\)\s*\.).*"
    r"|(?:self\.assertEqual|assert_eq!|assert\.\w*[eE]qual)\(([^(),]+), ?\3\);?"
)
_SELF_COMPARISON = re.compile(r"(?:assert |[eE]qual\(|_eq!\(|expect\()(.+)(?: == |, ?|\)\.to(?:Be|\w*Equal)\()\1\)?;?$")
_ARGUMENT = r"(?:[^(),]|\((?:[^()]|\([^()]*+\))*+\))++"
# Each group is the expression under test: `assertIn(item, A)`, `assertEqual(A, …)` or `expect(A)`, and `assert A …`.
_SUBJECT = re.compile(
    rf"\bassert(?:Not)?In\({_ARGUMENT},({_ARGUMENT})|\b(?:expect|assert[\w.]*+!?)\((?:t, )?({_ARGUMENT})"
    r"|\bassert (?:\S+ (?:not )?in )?(.+?)(?: (?:[=!<>]=|[<>]|is|in|not in) |, |$)"
)
_LITERAL = re.compile(r"""(?<![\w.])-?\d[\w.]*+|"[^"]*+"|\b(?:[tT]rue|[fF]alse|None|null|nil)\b""")
_LOOSE_COMPARISON = re.compile(
    r"\b(?:assert(?:Not\w+|In|IsNot\w*|IsInstance|Greater\w*|Less\w*|\w*AlmostEquals?|Regex|Contains)|assert_ne|approx"
    r"|assert_called(?:_once)?|toBe(?:Truthy|Falsy|Defined|Greater\w+|Less\w+|CloseTo|InstanceOf)|toContain\w*"
    r"|toMatch(?:Object)?|toHave(?:Property|BeenCalled|Length)|expect\.any\w*|\w+Containing|isclose"
    r"|(?:assert|require)\.(?:Not\w+|not\w+|Contains|Greater\w*|Less\w*|InDelta|Regexp|match)|contains|Contains)!?\("
    r"|\.not\.| or |\|\||\((?:Base)?Exception\)|\btoThrow\(\)"
)
_EXACT_COMPARISON = re.compile(
    r"==|\bis (?!not)|(?i:equals?|_eq!|\.toBe|toBeNull|toBeUndefined|Snapshot|Called\w*With|_with|assertIs|assertIsNone"
    r"|\.is|\.Diff|raises\w*|toThrow\w*)\("
)
_GO_EXACT_COMPARISON = re.compile(r"!= (?!nil)|Equal\(|Diff\(")
_EXIT_STATEMENT = re.compile(
    r"return\b|continue\b|(?:self\.skipTest|pytest\.(?:skip|xfail)|[tb]\.Skip\w*|sys\.exit|os\._exit)\("
)
_FALSE_CONDITIONS = ("False", "false", "0", "None")
_TRUE_CONDITIONS = ("True", "true", "1")
_BROAD_HANDLER = re.compile(r"except\s*:|except .{0,200}\b(?:AssertionError|Exception|BaseException)\b|catch\b")
_FAILURE_PROPAGATION = re.compile(r"\b(?:raise|throw|fail|assert\w*|expect|reject|done)\b")
_SUPPRESSING_CONTEXT = re.compile(
    r"suppress\(.{0,200}\b(?:AssertionError|Exception|BaseException)\b|[rR]aises\(AssertionError"
)
_TEST_TABLE_QUERIES = {
    "python": """
        (call function: (_) @_name (#match? @_name "parametrize$") arguments: (_ . (_) . [(list) (tuple)] @table))
        (for_statement right: [(list) (tuple)] @table)
        (assignment left: (_) @_name (#match? @_name "(?i)(cases|tests|examples)$") right: [(list) (dictionary)] @table)
    """,
    "javascript": """
        (call_expression function: (_ property: (_) @_name (#match? @_name "^(each|for)$"))
            arguments: (_ (array) @table))
        (for_in_statement right: (array) @table)
        (variable_declarator name: (_) @_name (#match? @_name "(?i)(cases|tests|examples)$") value: (array) @table)
    """,
    "go": """
        (composite_literal type: [(slice_type element: (struct_type)) (map_type value: (struct_type))] body: (_) @table)
    """,
    "rust": "(for_expression value: (array_expression) @table)",
}
_DEAD_CODE_PARENT_TYPES = {
    "python": """
        (module) (block) (if_statement) (try_statement) (with_statement) (assert_statement) (function_definition)
    """,
    "javascript": "(statement_block) (if_statement) (try_statement)",
    "go": "(statement_list) (if_statement)",
    "rust": "(block) (if_expression)",
}
_BLOCK_TYPES = ("module", "block", "statement_block", "statement_list")


class Assertion(NamedTuple):
    """An assertion, or a row of a table-driven test."""

    line: int
    normalized_code: str
    is_exact: bool
    """True for an equality or similar check; False for one that accepts a range of values."""
    literals: frozenset[str]
    subject: str
    """The expression under test, such as `a.b` in `expect(a.b).toBe(1)`, or "" if it is not recognized."""

    @classmethod
    def from_code(cls, line: int, code: str, *, is_exact: bool) -> Self:
        """Create an assertion from the `code` on `line`."""
        literals = frozenset(_LITERAL.findall(code.replace("'", '"')))
        return cls(line, normalize_code(code), is_exact, literals, _find_subject(code))


def find_assertions(version: FileVersion, helper_names: Set[str]) -> Iterator[Assertion]:
    """Yield the assertions in the test code of `version` that can fail. A call of one of `helper_names` counts too."""
    if not version.is_code:
        return
    dead_lines = _find_dead_lines(version)
    conditional_lines = _find_conditional_lines(version)
    for line, code in enumerate(version.code_lines):
        assertion_count = len(_ASSERTION.findall(code)) if _ASSERTION_PREFILTER.search(code) else 0
        is_helper_call = (
            not assertion_count and bool(helper_names) and not helper_names.isdisjoint(_CALLEE_NAME.findall(code))
        )
        if not (assertion_count or is_helper_call) or line in dead_lines or not version.is_test_line(line):
            continue
        assertion = _parse_assertion(
            version, line, is_helper_call=is_helper_call, is_conditional=line in conditional_lines
        )
        if assertion:
            yield from [assertion] * max(assertion_count, 1)


def find_assertion_helpers(version: FileVersion) -> set[str]:
    """Return the names of the functions in the test code of `version` that contain assertions but are not tests."""
    return {
        function.name
        for function in version.functions
        if not function.is_test
        and version.is_test_line(function.line)
        and any(map(_ASSERTION.search, version.code_lines[function.line : function.end_line + 1]))
    }


def find_table_rows(version: FileVersion) -> list[Assertion]:
    """Return the cases of the parametrized and table-driven tests in `version`."""
    if not version.source:
        return []
    tables = version.source.run_query(_TEST_TABLE_QUERIES[get_language_family(version.path) or ""]).get("table", ())
    rows = sorted((row for table in tables for row in get_children(table)), key=get_start_line)
    return [
        Assertion.from_code(get_start_line(row), get_node_text(row), is_exact=True)
        for row in rows
        if version.is_test_line(get_start_line(row))
    ]


def _find_subject(code: str) -> str:
    match = _SUBJECT.search(code) if len(code) < MAX_TAUTOLOGY_LENGTH else None
    return normalize_code(match[match.lastindex or 0]) if match else ""


def _parse_assertion(
    version: FileVersion, line: int, *, is_helper_call: bool, is_conditional: bool
) -> Assertion | None:
    """Classify the assertion on `line`. Return None if it cannot fail."""
    statement = version.get_statement(line)
    is_short = len(statement) < MAX_TAUTOLOGY_LENGTH
    if is_short and _TAUTOLOGY.fullmatch(statement):
        return None
    if is_conditional:
        return Assertion.from_code(line, f"if {statement}", is_exact=False)
    if is_short and _SELF_COMPARISON.search(statement):
        return Assertion.from_code(line, statement, is_exact=False)

    code = version.get_statement(line, include_strings=False)
    previous_code = version.code_lines[line - 1].strip()
    if code.startswith(("t.", "b.")) and previous_code.startswith("if "):
        # In Go, the failure condition is the `if` on the line before `t.Errorf`.
        is_exact = bool(_GO_EXACT_COMPARISON.search(previous_code))
        return Assertion.from_code(line, version.uncommented_lines[line - 1], is_exact=is_exact)
    is_exact = is_helper_call or (bool(_EXACT_COMPARISON.search(code)) and not _LOOSE_COMPARISON.search(code))
    return Assertion.from_code(line, statement, is_exact=is_exact)


def _find_conditional_lines(version: FileVersion) -> set[int]:
    """Return the lines inside an `if` without `else`. Go is excluded, because all its assertions have that form."""
    if not version.source or get_language_family(version.path) not in ("python", "javascript"):
        return set()
    bodies = version.source.run_query("(if_statement consequence: (_) @body !alternative)").get("body", ())
    return {line for body in bodies for line in get_line_range(body)}


def _find_dead_lines(version: FileVersion) -> set[int]:
    """Return the lines that never run, or on which a failed assertion is suppressed."""
    if not version.source:
        return set()
    node_types = _DEAD_CODE_PARENT_TYPES[get_language_family(version.path) or ""]
    parents = version.source.run_query(f"[{node_types}] @node").get("node", ())
    return {line for parent in parents for node in _find_dead_nodes(parent) for line in get_line_range(node)}


def _find_dead_nodes(node: Node) -> list[Node]:
    if node.type in _BLOCK_TYPES:
        statements = get_children(node)
        exit_index = next((index for index, child in enumerate(statements) if _is_exit(child)), len(statements))
        # JavaScript hoists function declarations, so they are reachable even after a `return`.
        return [statement for statement in statements[exit_index + 1 :] if statement.type != "function_declaration"]
    if node.type in ("if_statement", "if_expression") and _get_condition(node) in _FALSE_CONDITIONS:
        return node.children_by_field_name("consequence")
    if node.type == "try_statement" and _has_suppressing_handler(node):
        return node.children_by_field_name("body")
    if node.type == "assert_statement" and get_children(node)[0].type == "tuple":
        return [node]  # A non-empty tuple is always true.
    if node.type == "function_definition" and _is_unused_nested_function(node):
        return [node]
    if node.type == "with_statement" and _SUPPRESSING_CONTEXT.search(get_node_text(get_children(node)[0])):
        return [node] if _ASSERTION.search(get_field_text(node, "body")) else []
    return []


def _get_condition(if_node: Node) -> str:
    return get_field_text(if_node, "condition").strip("()")


def _is_exit(statement: Node) -> bool:
    """Return whether `statement` unconditionally returns, continues, skips the test or exits the process."""
    if statement.type == "if_statement" and _get_condition(statement) in _TRUE_CONDITIONS:
        return any(_EXIT_STATEMENT.match(get_node_text(child)) for child in get_children(statement, "consequence"))
    prefix = (statement.text or b"")[:_MAX_EXIT_PREFIX_BYTES].decode(errors="replace")
    return _EXIT_STATEMENT.match(prefix) is not None


def _has_suppressing_handler(try_statement: Node) -> bool:
    clauses = get_children(try_statement)
    handlers = [get_node_text(clause) for clause in clauses if clause.type in ("except_clause", "catch_clause")]
    return any(_BROAD_HANDLER.match(handler) and not _FAILURE_PROPAGATION.search(handler) for handler in handlers)


def _is_unused_nested_function(function: Node) -> bool:
    outer = function.parent and function.parent.parent
    if not outer or outer.type != "function_definition":
        return False
    return get_node_text(outer).count(get_field_text(function)) == 1
