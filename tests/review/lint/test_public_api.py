"""Edits to declarations that do, or do not, change a module's public API."""

import pytest
from support.builders.repositories import RepositoryBuilder


@pytest.mark.parametrize(
    "path, before, after, expected_severities",
    [
        ("a.ts", "export function f(n: number) {}", "export function f(n: number): void {}", ["low"]),
        ("a.ts", "export function f(n = 1) {}", "export function f(n: number = 1) {}", ["low"]),
        ("a.ts", "export const n = g();", "export const n: number = g();", ["low"]),
        ("a.ts", "export class A { n = 1; f() {} }", "export class A { n: number = 1; f(): void {} }", ["low", "low"]),
        ("a.ts", "export function f(n: number) {}", "export function f(n: number, m?: number): void {}", ["medium"]),
        ("a.ts", "export function f(n: number) {}", "export function f(n: string): void {}", ["high"]),
        ("a.ts", "export function f(): number {}", "export function f(): string {}", ["high"]),
        ("a.ts", "export const n: number = g();", "export const n: string = g();", ["high"]),
        ("a.ts", "export * from './b';", "export * from './b.ts';", []),
        ("a.ts", "export * from './b';", "export * from './b/index.js';", []),
        ("a.ts", "export * from './b';", "export * from './c.ts';", ["high", "medium"]),
        ("a.py", "X = 1\ndef __getattr__(name): ...", "X = 1", ["high"]),
        ("a.py", "__all__ = ['X']\nX = 1\ndef __getattr__(name): ...", "__all__ = ['X']\nX = 1", ["high"]),
    ],
)
def test_declaration_edit_has_expected_severity(tmp_path, path, before, after, expected_severities):
    repository = RepositoryBuilder.from_change(tmp_path / "repo", {path: before + "\n"}, {path: after + "\n"})
    signals = repository.lint_change().signals
    assert [signal.severity for signal in signals if signal.kind == "public_api_change"] == expected_severities
