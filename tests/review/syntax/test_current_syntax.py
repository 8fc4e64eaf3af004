"""Recent syntax of each language parses, including syntax that the tree-sitter grammars do not support yet."""

import ast

import pytest
from support.builders.repositories import RepositoryBuilder

from trace_evals.review.syntax.outline import Import
from trace_evals.review.syntax.parser import parse_source

PYTHON = [
    "lazy import json",
    "lazy from . import (a,\n    b)",
    "if a:\n    lazy import b\n    c = 1",
    "if a: lazy import b; lazy import c",
    "lazy import a\nlazy = 1\nlazy.b()",
    "a = [*b for b in c]",
    "a = {**b for b in c}",
    "a = f(*(b or c) async for b in d)",
    "def f():\n    a = *[1], 2\n    return a, *(b for b in c)",
    "match a:\n    case +1: pass",
    "type A[T = int] = list[T]",
    "class A[T: (int, str) = int, U = dict[str, 'B']]: ...",
    "def f[T = bool, *Ts = *tuple[int], **P = [int]](a=1): ...",
    "a = t'b {c!r:>{width}}'",
    "a = f'{b['c']} {f'{d}'}'",
    "try:\n    a\nexcept B, C:\n    pass",
    "try:\n    a\nexcept* B:\n    pass",
]
JAVASCRIPT = [
    "import defer * as a from './a'",
    "import source a from './a.wasm'\nimport source from './b'",
    "const a = await import.defer('./a'), b = await import.source('./b.wasm')",
    "import a from './a.json' with { type: 'json' }",
    "export { default as a } from './a.json' with { type: 'json' }",
    "import { 'a-b' as c } from 'a'",
    "using a = f()\nawait using b = g()",
    "for (await using a of b) {}",
    "class A { @decorator static accessor #a = 1; accessor b }\nfor (const accessor of c) {}",
    "class A { static { f() } #a; has(b) { return #a in b } }",
    "const a = /[\\p{L}--[a-z]]/v",
]
TYPESCRIPT = [
    *JAVASCRIPT,
    "export type * from './a'",
    "export type * as a from './a'",
    "interface A<in T, out U, in out V extends B> {}",
    "abstract class A extends B { abstract override a: number; abstract accessor b: number }",
    "const a = await importOriginal<typeof import('./a')>()",
    "type A = import('a').B<C>[] | keyof import('a').D",
    "declare module 'a' { global { var b: 1 } }",
    "const a = b satisfies C",
    "function f<const T>(a: T) {}",
    "type A<T> = T extends [infer U extends string] ? U : never",
]
JSX = ["const a = <p>R&D & more</p>"]
GO = [
    'var a, b, c = new(42), new(f(1) + 2), new("c")',
    "var a, b, c, d = new([]int{1}), new([]interface{}), new(map[int]int), new(T{A: 1})",
    "func (r *R[K]) Map[T, U any](a T) U { return f(a) }",
    "type A[T any] = B[T]",
    "func f() { for range 10 {} }",
]
RUST = [
    'unsafe extern "C" { pub safe fn a(); pub unsafe fn b(); pub safe static C: u8; unsafe static D: u8; }',
    "fn f() { A { a, .. } = b; }",
    "fn f() { let A { #[cfg(unix)] a, .. } = b; }",
    "fn f(a: Box<dyn 'static + A>) {}",
    "fn f() { if let A(a) = b && a > 1 && let C(c) = a {} }",
    "fn f() { match a { A(b) if let B(c) = b => 1, ..5 => 2 } }",
    "fn f<'a, T>(a: impl AsyncFn()) -> impl Sized + use<'a, T> { async || 1 }",
    '#[unsafe(no_mangle)]\npub fn f() { let a = (&raw const b, c"c", const { 1 }); }',
]
SAMPLES = [
    *(("a.py", code) for code in PYTHON),
    *(("a.js", code) for code in JAVASCRIPT + JSX),
    *(("a.ts", code) for code in TYPESCRIPT),
    *(("a.tsx", code) for code in TYPESCRIPT + JSX),
    *(("a.go", f"package p\n{code}") for code in GO),
    *(("a.rs", code) for code in RUST),
]


@pytest.mark.parametrize("code", PYTHON)
def test_python_sample_is_valid(code):
    ast.parse(code)


@pytest.mark.parametrize("path, code", SAMPLES)
def test_sample_parses_without_errors(path, code):
    assert parse_source(path, f"{code}\n").outline.error_line == 0


@pytest.mark.parametrize(
    "path, code, expected_imports",
    [
        ("a.py", "lazy import a as b\nlazy from .c import d\n", [Import("b", "a", ""), Import("d", ".c", "d")]),
        ("a.ts", "export type * from './a'\n", [Import("*", "./a", "*")]),
        ("a.js", "import defer * as a from './a'\n", [Import("a", "./a", "")]),
    ],
)
def test_recent_import_forms_are_in_the_outline(path, code, expected_imports):
    assert parse_source(path, code).outline.imports == expected_imports


def test_skipped_syntax_keeps_its_text_and_positions():
    definition = "def f[T = dict[\n    'é', int]](a):\n    return {**b for b in a}"
    source = parse_source("a.py", f"lazy import a\n\n{definition}\ndef g(): ...\n")
    first, second = source.outline.functions
    assert source.get_function_node(first).text.decode() == definition
    assert (first.line, first.end_line, second.line) == (3, 5, 6)


def test_error_line_is_that_of_the_real_syntax_error():
    assert parse_source("a.py", "lazy import a\nb = 1\nc = = 2\n").outline.error_line == 3


def test_unsupported_syntax_inside_a_string_is_not_skipped():
    source = parse_source("a.py", "lazy import a\nb = \"def f[T = \"; eval(c); d = ']'\n")
    assert source.outline.error_line == 0
    assert "eval(c)" in source.code_lines[1]


def test_lint_follows_lazy_imports_without_reporting_a_parse_error(tmp_path):
    before = {"a.py": "def f(): return 1\n", "b.py": "lazy from a import f\ndef g(): f()\n"}
    after = {"a.py": "lazy import json\ndef f(): return 2\n", "c.ts": "export type * from './d'\n"}
    signals = RepositoryBuilder.from_change(tmp_path / "repo", before, after).lint_change().signals
    assert [signal for signal in signals if signal.kind == "analysis_limited"] == []
    assert [signal.symbol for signal in signals if signal.kind == "impacted_caller"] == ["g"]


def test_changed_type_parameter_of_go_method_is_an_api_change(tmp_path):
    template = "package p\nfunc (r R) Map[T %s](a T) {}\n"
    repo = RepositoryBuilder.from_change(
        tmp_path / "repo", {"a.go": template % "any"}, {"a.go": template % "comparable"}
    )
    evidence = [signal.evidence for signal in repo.lint_change().signals if signal.kind == "public_api_change"]
    assert evidence == ["[T any](T) → [T comparable](T)"]
