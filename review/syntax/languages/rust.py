"""The Rust dialect: functions, tests, imports and public items."""

import re
from collections.abc import Iterator
from functools import partial

import tree_sitter_rust
from tree_sitter import Node

from ..dialect import Declarations, Definition, Dialect
from ..nodes import format_compact_code, get_children, get_field_text, get_node_text, join_qualified_name
from ..outline import Import
from ..ranges import BRACKETED, find_group_ranges

_TEST_ATTRIBUTE = re.compile(r"#\[(?:\w+::)*(?:test|rstest|test_case)\b")
_CFG_TEST_ATTRIBUTE = re.compile(r"#\[cfg\((?:all\()?test\b")
_SIMPLE_ITEM_TYPES = ("const_item", "static_item", "type_item", "associated_type")
_UNSUPPORTED_SYNTAX = (
    # `safe fn` and `unsafe static` in an `unsafe extern` block (1.82)
    r"\b(safe\s++)(?:fn|static)\b",
    r"\b(unsafe\s++)static\b",
    # `Point { x, .. } = point` (1.59)
    r"[{,]\s*+(\.\.)\s*+\}\s*+=(?![=>])",
    # `Point { #[cfg(unix)] x, .. }` in a pattern
    rf"[{{,]\s*+(#{BRACKETED})\s*+\w++\s*+[,}}]",
    # `dyn 'static + Trait`
    r"\bdyn\s++('\w++\s*+\+)",
)


def _read_declarations(root: Node) -> Declarations:
    declarations = Declarations()
    _read_items(root, declarations, "", is_public=True)
    return declarations


def _read_items(
    block: Node | None, declarations: Declarations, owner: str, *, is_public: bool, is_in_trait: bool = False
) -> None:
    """Add the items in `block`, the body of the file or of the module, trait or `impl` named `owner`."""
    for node, attributes in _iter_items(block):
        name = get_field_text(node)
        body = node.child_by_field_name("body")
        is_test = bool(_TEST_ATTRIBUTE.search(attributes))
        is_test_code = is_test or bool(_CFG_TEST_ATTRIBUTE.search(attributes))
        is_reachable = is_public and not is_test_code
        is_exported = is_reachable and (is_in_trait or _has_pub_modifier(node))

        if is_test_code:
            declarations.test_regions.append(node)
        if is_exported:
            _add_item_exports(node, declarations, owner)
        if node.type == "function_item":
            declarations.definitions.append(Definition(name, owner, node, node, _format_signature(node), is_test))
        elif node.type == "impl_item":
            type_name = get_field_text(node, "type").partition("<")[0].rpartition("::")[2].lstrip("&")
            _read_items(body, declarations, join_qualified_name(owner, type_name), is_public=is_reachable)
        elif node.type in ("mod_item", "trait_item"):
            qualified_name = join_qualified_name(owner, name)
            is_trait = node.type == "trait_item"
            _read_items(body, declarations, qualified_name, is_public=is_exported, is_in_trait=is_trait)


def _iter_items(block: Node | None) -> Iterator[tuple[Node, str]]:
    """Yield each item in `block` with the text of the attributes before it."""
    attributes = ""
    for node in get_children(block):
        if node.type == "attribute_item":
            attributes += get_node_text(node)
        else:
            yield node, attributes
            attributes = ""


def _add_item_exports(item: Node, declarations: Declarations, owner: str) -> None:
    name = get_field_text(item)
    if item.type in ("mod_item", "trait_item"):
        declarations.add_export(owner, name, item)
    elif item.type in ("function_item", "function_signature_item"):
        declarations.add_export(owner, name, item, _format_signature(item))
    elif item.type in ("struct_item", "enum_item", "union_item"):
        _add_type_exports(item, declarations, join_qualified_name(owner, name))
    elif item.type in _SIMPLE_ITEM_TYPES:
        declarations.add_export(owner, name, item, format_compact_code(item.child_by_field_name("type")))
    elif item.type == "use_declaration":
        for reexport in _read_imports(item):
            is_glob = reexport.local_name == "*"
            declarations.add_export(owner, f"* from {reexport.module}" if is_glob else reexport.local_name, item)


def _add_type_exports(item: Node, declarations: Declarations, symbol: str) -> None:
    body = item.child_by_field_name("body")
    if body and body.type == "ordered_field_declaration_list":
        has_public_field = "pub " in get_node_text(body)
        declarations.add_export("", symbol, item, format_compact_code(body) if has_public_field else "")
        return
    declarations.add_export("", symbol, item)
    for member in get_children(body):
        if member.type == "enum_variant" or _has_pub_modifier(member):
            member_type = member.child_by_field_name("type") or member.child_by_field_name("body")
            declarations.add_export(symbol, get_field_text(member), member, format_compact_code(member_type))


def _has_pub_modifier(node: Node) -> bool:
    """Return whether `node` is unrestricted `pub`, as opposed to private or `pub(crate)`."""
    return bool(node.children) and get_node_text(node.children[0]) == "pub"


def _format_signature(function: Node) -> str:
    """Format the signature without the parameter names, which do not affect callers."""
    parameter_types = ", ".join(
        format_compact_code(parameter.child_by_field_name("type") or parameter)
        for parameter in get_children(function, "parameters")
    )
    modifiers = format_compact_code(*(child for child in function.children if child.type == "function_modifiers"))
    where_clause = format_compact_code(*(child for child in function.children if child.type == "where_clause"))
    type_parameters = format_compact_code(function.child_by_field_name("type_parameters"))
    return_type = format_compact_code(function.child_by_field_name("return_type"))
    parts = (modifiers, f"{type_parameters}({parameter_types})", return_type and f"-> {return_type}", where_clause)
    return " ".join(filter(None, parts))


def _read_imports(node: Node, prefix: str = "") -> Iterator[Import]:
    if node.type in ("use_declaration", "use_list", "scoped_use_list"):
        prefix = "::".join(filter(None, (prefix, get_field_text(node, "path"))))
        use_tree = node.child_by_field_name("argument") or node.child_by_field_name("list")
        for child in [use_tree] if use_tree else get_children(node):
            yield from _read_imports(child, prefix)
        return
    alias = get_field_text(node, "alias")
    path = "::".join(filter(None, (prefix, get_field_text(node, "path") if alias else get_node_text(node))))
    module, _, name = path.removesuffix("::self").rpartition("::")
    yield Import(alias or name, module, name)


_CALLEE = "[(identifier) @name (field_expression field: (_) @name) (scoped_identifier name: (_) @name)]"
RUST = Dialect(
    grammar=tree_sitter_rust.language,
    non_code_query="[(line_comment) (block_comment)] @comment [(string_content) (char_literal)] @string",
    # Macro arguments are unparsed tokens, so a call among them is an identifier followed by a bracket.
    references_query=f"""
        (call_expression function: {_CALLEE}) (generic_function function: {_CALLEE}) (arguments {_CALLEE})
        (token_tree (identifier) @name . (token_tree))
        (use_declaration) @import
    """,
    read_declarations=_read_declarations,
    read_imports=_read_imports,
    find_unsupported_syntax=partial(find_group_ranges, _UNSUPPORTED_SYNTAX),
)
