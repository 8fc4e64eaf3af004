"""The JavaScript, TypeScript and TSX dialects."""

from collections.abc import Callable, Iterator
from functools import partial

import tree_sitter_javascript
import tree_sitter_typescript
from tree_sitter import Node

from ..dialect import Dialect
from ..nodes import get_children, get_field_text, get_node_text
from ..outline import Import
from ..ranges import find_group_ranges
from .javascript_declarations import get_unquoted_text, read_declarations

_STRING = r"""(?:'[^'\n]*+'|"[^"\n]*+")"""
_UNSUPPORTED_JAVASCRIPT = (
    # `import defer * as a from "a"` and `import source a from "a"`
    r"\bimport\s++(defer\s*+)\*",
    r"\bimport\s++(source\s++)[\w$]++\s++from\b",
    # `import.defer("a")` and `import.source("a")`
    r"\bimport(\.(?:defer|source))\s*+\(",
    # `export * from "a" with { type: "json" }`
    rf"\bfrom\s*+{_STRING}[ \t]*+(with\s*+\{{[^{{}}]*+\}})",
    # `accessor name = 1` in a class
    r"(?<![\w$.])(accessor[ \t]++)(?!(?:in|of|as|from|instanceof|satisfies|extends)\b)[\w$#]",
    # `<p>R&D</p>`
    r"(&)(?=[^<>{};]{0,200}+</)",
)
_UNSUPPORTED_TYPESCRIPT = (
    *_UNSUPPORTED_JAVASCRIPT,
    # `export type * from "a"`
    r"\bexport\s++(type\s*+)\*",
    # `for (await using a of b)`
    r"\bfor\s*+(?:await\s*+)?\(\s*+((?:await\s++)?using\s++)[\w$]++\s++of\b",
    # `interface A<in out T>`
    r"[<,]\s*+(in\s++(?:out\s++)?|out\s++)(?!(?:in|as|extends)\b)[\w$]++\s*+(?=[,>=]|extends\b)",
    # `abstract override name: T`
    r"\babstract\s++(override\s++)[\w$]",
    # `f<typeof import("a")>()` is parsed as `f<"a">()`.
    rf"<\s*+(typeof\s++import\(){_STRING}(\))\s*+>",
    # `import("a").B<C>`, `import("a").B[]` and `keyof import("a").B`
    rf"(?<!typeof )\b(import\({_STRING}\)\.)[A-Z]",
    # `global { … }` inside `declare module`
    r"(?m)(?:^|[{;])[ \t]*+(global\s*+)\{",
)


def _read_imports(statement: Node) -> Iterator[Import]:
    if statement.type == "variable_declarator":
        yield from _read_require_call(statement)
        return
    module = get_unquoted_text(statement.child_by_field_name("source"))
    clauses = [child for child in get_children(statement) if child.type != "string"]
    if not clauses and statement.type == "export_statement":
        yield Import("*", module, "*")
    for clause in clauses:
        for item in get_children(clause):
            if item.type == "identifier":
                yield Import(get_node_text(item), module, "")
            elif item.type == "namespace_import":
                yield Import(get_node_text(get_children(item)[0]), module, "")
            elif item.type == "named_imports":
                yield from (_read_specifier(specifier, module) for specifier in get_children(item))
            elif get_field_text(item):
                yield _read_specifier(item, module)


def _read_specifier(specifier: Node, module: str) -> Import:
    name = get_field_text(specifier)
    return Import(get_field_text(specifier, "alias") or name, module, name)


def _read_require_call(declarator: Node) -> Iterator[Import]:
    """Yield the bindings of `declarator` if its value is a call of `require`."""
    call = declarator.child_by_field_name("value")
    target = declarator.child_by_field_name("name")
    arguments = get_children(call, "arguments")
    if not (call and target and arguments and get_field_text(call, "function") == "require"):
        return
    module = get_unquoted_text(arguments[0])
    if target.type == "identifier":
        yield Import(get_node_text(target), module, "")
    for binding in get_children(target):
        text = get_node_text(binding)
        yield Import(get_field_text(binding, "value") or text, module, get_field_text(binding, "key") or text)


def _build_dialect(grammar: Callable[[], object], unsupported_syntax: tuple[str, ...], *, has_jsx: bool) -> Dialect:
    callee = "[(identifier) @name (member_expression property: (_) @name)]"
    non_code_query = "(comment) @comment [(string_fragment) (regex_pattern)] @string"
    references_query = f"""
        (call_expression function: {callee}) (new_expression constructor: {callee}) (arguments {callee})
        (pair value: (identifier) @name) (array (identifier) @name)
        [(import_statement) (export_statement source: (_)) (variable_declarator value: (call_expression))] @import
    """
    if has_jsx:
        non_code_query += " (jsx_text) @string"
        references_query += f"""
            (jsx_opening_element name: {callee}) (jsx_self_closing_element name: {callee}) (jsx_expression {callee})
        """
    return Dialect(
        grammar=grammar,
        non_code_query=non_code_query,
        references_query=references_query,
        read_declarations=read_declarations,
        read_imports=_read_imports,
        find_unsupported_syntax=partial(find_group_ranges, unsupported_syntax),
    )


JAVASCRIPT = _build_dialect(tree_sitter_javascript.language, _UNSUPPORTED_JAVASCRIPT, has_jsx=True)
TYPESCRIPT = _build_dialect(tree_sitter_typescript.language_typescript, _UNSUPPORTED_TYPESCRIPT, has_jsx=False)
TSX = _build_dialect(tree_sitter_typescript.language_tsx, _UNSUPPORTED_TYPESCRIPT, has_jsx=True)
