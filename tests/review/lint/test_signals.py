"""Each lint rule on a real repository: a change that triggers it, and a similar change that must not."""

import json
from pathlib import Path
from typing import get_args

import pytest
from support.builders.repositories import RepositoryBuilder

from trace_evals.contract.checks.change import SignalKind
from trace_evals.review.lint.secrets import collect_secret_values

# Concatenated so that secret scanners do not flag this file.
TOKEN = "ghp_" + "a1B2c3D4e5" * 4
PASSWORD = "Tr0ub4dor" + "-3-horse"
KEY_HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"

PYTHON_TEMPLATE = "def _f(x):\n    %s\n    return x\n"
JAVASCRIPT_TEMPLATE = "function f(x) {\n  %s\n  return x;\n}\n"
RUST_TEMPLATE = "fn f(x: u8) {\n    %s\n}\n"
TEMPLATES = {
    "py": PYTHON_TEMPLATE,
    "js": JAVASCRIPT_TEMPLATE,
    "ts": JAVASCRIPT_TEMPLATE,
    "tsx": JAVASCRIPT_TEMPLATE,
    "go": "package p\n\nfunc f(x int) {\n\t%s\n}\n",
    "rs": RUST_TEMPLATE,
    "java": "class A { void f() {\n%s\n} }\n",
}
PREPARE_POLICY = json.dumps({"prepare": {"command": ["true"], "inputs": ["tools.cfg"]}})


def make_added_line_case(kind, severity, suffix_or_path, positive_line, negative_line):
    """Add a line to a function in the language `suffix_or_path`, or else to the file at that path."""
    path = f"a.{suffix_or_path}" if suffix_or_path in TEMPLATES else suffix_or_path
    template = TEMPLATES.get(suffix_or_path, "%s\n")
    return kind, severity, {path: template % ""}, {path: template % positive_line}, {path: template % negative_line}


def make_edit_case(kind, severity, path, content, old_text, positive_text, negative_text):
    """Replace `old_text` in the file `path`, which has this `content` in the base commit."""
    assert old_text in content
    positive_files = {path: content.replace(old_text, positive_text)}
    negative_files = {path: content.replace(old_text, negative_text)}
    return kind, severity, {path: content}, positive_files, negative_files


def make_new_file_case(kind, severity, positive_path, negative_path, base_files=None):
    """Add a file to a repository that contains `base_files`."""
    return kind, severity, base_files or {}, {positive_path: "x\n"}, {negative_path: "x\n"}


# Each case is (kind, severity, base files, a change that triggers the signal, a change that does not).
CASES = [
    make_new_file_case("sensitive_path", "high", "app/auth/x.txt", "app/author/x.txt"),
    make_new_file_case(
        "sensitive_path", "high", "ours/x", "auth/x", {".probe.json": '{"sensitive_paths": ["ours/**"]}'}
    ),
    ("sensitive_path", "high", {"auth/a": "1\n", "b": "2\n"}, {"auth/a": None, "c": "1\n"}, {"b": None, "c": "2\n"}),
    make_new_file_case("migration_change", "high", "db/migrations/0002.py", "docs/migration.md"),
    make_new_file_case("migration_change", "high", "schema.sql", "sqlite.txt"),
    make_new_file_case("infrastructure_change", "high", ".github/workflows/ci.yml", ".github/FUNDING.yml"),
    make_new_file_case("infrastructure_change", "high", "deploy/Dockerfile.web", "docs/dockerfile.md"),
    make_new_file_case("infrastructure_change", "high", "main.tf", "main.ttf"),
    make_new_file_case("dependency_change", "medium", "web/package-lock.json", "web/package-notes.json"),
    make_new_file_case("dependency_change", "medium", "requirements/dev.txt", "requirements.md"),
    make_new_file_case(
        "prepare_input_changed", "medium", "tools.cfg", "sub/tools.cfg", {".probe.json": PREPARE_POLICY}
    ),
    ("file_type_change", "high", {"a": "x\n"}, {"a": Path("b")}, {"a": "b"}),
    ("file_deleted", "medium", {"a": "x\n"}, {"a": None}, {"a": None, "b": "x\n"}),
    ("binary_change", "medium", {}, {"a.bin": b"\0\1"}, {"a.bin": "caf\xe9\n".encode("latin-1")}),
    ("large_change", "medium", {}, {"a.csv": "x\n" * 401}, {"a.csv": "x\n" * 400, "uv.lock": "x\n" * 900}),
    ("large_change", "medium", {}, {"a.txt": "x\n" * 401}, {"a.txt": "x\n" * 400}),
    ("branch_growth", "medium", {}, {"a.py": "if x: y\n" * 5}, {"a.py": "if x: y\n" * 4}),
    make_new_file_case("infrastructure_change", "high", "docs/Dockerfile", "Dockerfile.md"),
    make_added_line_case("analysis_limited", "medium", "py", "x = (1 +", "x = (1 + 2)"),
    make_added_line_case("analysis_limited", "medium", "py", "# x\n" * 3001, "# x\n" * 300),
    make_added_line_case(
        "branch_growth", "medium", "py", "if x: x += 1\n    " * 5, "if x: x += 1\n    " * 4 + "# if x"
    ),
    make_added_line_case(
        "auth_change", "high", "py", "user.has_permission(x)", "author = PermissionError  # authorize, jwt"
    ),
    make_added_line_case("auth_change", "high", "ts", "jwt.verify(x);", "log('jwt'); /* checkRole(x) */"),
    make_added_line_case("auth_change", "high", "go", 'h.Set("Authorization", x)', "scores(x) // cors"),
    make_added_line_case("auth_change", "high", "java", "BCrypt.checkpw(x);", "go(); // BCrypt.checkpw(x);"),
    make_edit_case(
        "auth_change", "high", "a.py", "def login(u):\n    return u.ok\n", "u.ok", "True", "(u.ok)  # Fine."
    ),
    make_edit_case(
        "auth_change", "high", "a.rs", "fn verify_token() -> bool { ok() }\n", "ok()", "true", "/* x */ ok()"
    ),
    make_edit_case("auth_change", "high", "a.js", "const signIn = () => go('a');\n", "go('a')", "1", 'go("a",)'),
    *(
        make_edit_case("sensitive_function_change", "high", path, code, "1", "2", "1 ")
        for path, code in {
            "a.py": "class A:\n    def refund(self):\n        return 1\n",
            "a.go": "package p\nfunc (a *A) chargeCard() int { return 1 }\n",
            "a.ts": "class A { transferFunds(): number { return 1 } }\n",
            "a.tsx": "const Payment = memo(() => <b>{1}</b>);\n",
            "a.js": "exports.withdraw = function () { return 1 };\n",
            "a.rs": "impl A { fn balance(&self) -> u8 { 1 } }\n",
        }.items()
    ),
    ("sensitive_function_change", "high", {}, {"a.py": "def capture(): ..."}, {"a.py": "def capture_output(): ..."}),
    make_edit_case(
        "sensitive_function_change",
        "high",
        "a.py",
        "def pay(x):\n    if x:\n        a()\n        b()\n",
        "        b()",
        "    b()",
        "        b(\n        )",
    ),
    make_edit_case(
        "validation_removed",
        "high",
        "a.py",
        PYTHON_TEMPLATE % "validate(x)",
        "validate(x)",
        "# validate(x)",
        "validate(x, 1)",
    ),
    make_edit_case(
        "validation_removed",
        "high",
        "a.py",
        PYTHON_TEMPLATE % "raise ValueError('a')",
        "raise ValueError('a')",
        "pass",
        "raise ValueError('b')",
    ),
    make_edit_case(
        "validation_removed",
        "high",
        "a.py",
        PYTHON_TEMPLATE % "assert x.is_paid",
        "assert x.is_paid",
        "",
        "assert x.paid",
    ),
    make_edit_case(
        "validation_removed",
        "low",
        "a.py",
        PYTHON_TEMPLATE % "assert x.db\n    x.db.go()",
        "assert x.db",
        "",
        "assert (x.db)",
    ),
    make_edit_case(
        "validation_removed",
        "high",
        "a.rs",
        RUST_TEMPLATE % "assert!(x > 0);",
        "assert!(x > 0);",
        "",
        "assert!(x > 1);",
    ),
    (
        "validation_removed",
        "high",
        {"a.js": JAVASCRIPT_TEMPLATE % "sanitize(x);"},
        {"a.js": JAVASCRIPT_TEMPLATE % ""},
        {"a.js": JAVASCRIPT_TEMPLATE % "", "b.js": "sanitize(x);\n"},
    ),
    make_added_line_case(
        "database_write", "high", "py", 'run("DELETE FROM users")', 'say("Delete from the list, then update it")'
    ),
    make_added_line_case("database_write", "high", "py", "User.objects.update(a=1)", "options.update(a=1)"),
    make_added_line_case("database_write", "high", "py", "cursor.execute(x)", "cursor.execute('SELECT 1')"),
    make_added_line_case("database_write", "high", "go", "tx.Exec(x)", "pattern.Exec(x)"),
    make_added_line_case("database_write", "high", "js", "User.create(x);", "Object.create(x);"),
    make_added_line_case("database_write", "high", "py", "user.update(a=1)", "user_options.update(a=1)"),
    make_added_line_case("database_write", "high", "go", "s.things.Delete(x)", "os.Create(x)"),
    make_added_line_case("database_write", "high", "ts", "this.orders.delete(x);", "this.pending.delete(x);"),
    make_added_line_case("dynamic_execution", "high", "py", "eval(x)", "model.eval(); literal_eval(x); 'eval(x)'"),
    make_added_line_case("dynamic_execution", "high", "py", "f'{os.system(x)}'", '"""os.system(x)"""'),
    make_added_line_case(
        "dynamic_execution", "high", "js", "el.innerHTML = x;", "if (el.innerHTML === x) /a/.exec(x);"
    ),
    make_added_line_case("dynamic_execution", "high", "go", "exec.Command(x)", "// exec.Command(x)"),
    make_added_line_case("dynamic_execution", "high", "rs", 'Command::new("sh");', "thread::spawn(x); spawn(x);"),
    make_added_line_case("dynamic_execution", "high", "run.sh", 'eval "$1"', 'echo "eval $1" # eval it'),
    make_added_line_case(
        "type_suppression", "high", "py", "x = 1  # type: ignore", "x = '# noqa'  # We need no noqa here."
    ),
    make_added_line_case("type_suppression", "high", "ts", "g(x as any);", "g(x); // as any other would"),
    make_added_line_case("type_suppression", "high", "rs", "unsafe { g() }", "g(); // unsafe { } is not needed"),
    make_edit_case(
        "type_suppression", "high", "a.py", PYTHON_TEMPLATE % "g(1)  # noqa", "g(1)", "h()  # noqa\n    g(1)", "g(2)"
    ),
    make_added_line_case(
        "network_change", "medium", "py", "requests.get(x)", "pending.get(x)  # https://docs.python.org"
    ),
    make_added_line_case(
        "network_change", "medium", "js", "g('https://api.acme.io');", "g('http://www.w3.org/2000/svg');"
    ),
    make_added_line_case("network_change", "medium", "py", "x = 'https://example.com'", "x = 'example.com'"),
    make_added_line_case("network_change", "medium", "requirements.txt", "git+https://a.io/b", "b  # https://a.io/b"),
    make_added_line_case("public_api_change", "medium", "java", "public int x;", "int x; // public"),
    ("public_api_change", "high", {"a.go": "package main\nvar A int\n"}, {"a.go": "package main\n"}, {"b": ""}),
    make_added_line_case("error_handling_change", "medium", "js", "g().catch(x);", "g('catch (x)');"),
    make_added_line_case("error_handling_change", "medium", "go", "panic(x)", "// panic(x)"),
    make_added_line_case("todo_added", "low", "py", "# TODO: round", "x = 'TODO'"),
    *(
        make_edit_case("public_api_change", severity, path, before, old, new, near_miss)
        for severity, path, before, old, new, near_miss in [
            ("high", "a.py", "def f(a, b): ...\n", "a, b", "b, a", "a: int,\n  b: str,"),
            ("high", "a.py", "def f(a=1): ...\n", "a=1", "a", "a = 1"),
            ("medium", "a.py", "def f(a, *, b=1): ...\n", "b=1", "c=(1, 2), b=1", "b: int = 1"),
            ("high", "a.py", "def f(): ...\n", "def f(): ...", "", "from .b import f"),
            ("medium", "a.py", "x = 1\n", "x = 1", "def f(): ...", "def _f(): ..."),
            ("high", "a.py", "__all__ = ['f']\ndef f(): ...\ndef g(): ...\n", "def f()", "def f(a)", "def f( )"),
            (
                "high",
                "p/__init__.py",
                "import os\nfrom .a import f\n",
                "import os\nfrom .a import f",
                "",
                "from .b import f",
            ),
            ("high", "a.go", "package p\nfunc F(a int) {}\n", "a int", "a string", "renamed int"),
            ("high", "a.go", "package p\ntype T struct {\n\tA, b int\n}\n", "A, b", "b", "A"),
            ("medium", "a.go", "package p\n", "package p", "package p\nfunc F() {}", "package p\nfunc f() {}"),
            ("high", "a.ts", "export function f(a: A) {}\n", "a: A", "a: A, b: B", "\n  a: A,\n"),
            ("medium", "a.ts", "export const f = (a: A) => 1;\n", "a: A", "a: A, b?: B", "a: A /* b */"),
            ("high", "a.ts", "export interface I { a: 1; b: 2 }\n", "a: 1; b: 2", "a: 1", "b: 2; a: 1"),
            ("high", "a.tsx", "export class A { m() {} private p() {} }\n", "m() {} private p() {}", "", "m() {}"),
            ("high", "a.js", "function f(a) {}\nmodule.exports = { f };\n", "(a) {}", "() {}", "(a) { g() }"),
            ("high", "a.rs", "pub fn f(a: u8) {}\n", "a: u8", "a: u16", "mut b: u8"),
            ("medium", "a.rs", "fn f() {}\n", "fn", "pub fn", "pub(crate) fn"),
        ]
    ),
    (
        "public_api_change",
        "high",
        {"p/a.go": "package p\nfunc F() {}\nvar x int\n"},
        {"p/a.go": "package p\nvar x int\n"},
        {"p/a.go": "package p\nvar x int\n", "p/b.go": "package p\nfunc F() {}\n"},
    ),
    (
        "impacted_caller",
        "low",
        {"a.py": PYTHON_TEMPLATE % "", "b.py": "from a import _f\n_f(1)\n"},
        {"a.py": PYTHON_TEMPLATE % "x += 1"},
        {"a.py": PYTHON_TEMPLATE % "# Only a comment."},
    ),
    ("no_test_change", "low", {}, {"p/a.py": "x = 1\n"}, {"p/a.py": "x = 1\n", "tests/unit/test_a.py": "y = 1\n"}),
    make_added_line_case("private_key", "critical", "notes.md", KEY_HEADER, "-----BEGIN PUBLIC KEY-----"),
    make_added_line_case(
        "hardcoded_secret", "high", "py", f"password = '{PASSWORD}'", "password = os.environ['DB_PASSWORD']"
    ),
    make_added_line_case("hardcoded_secret", "high", "py", "password = 'hunter2'", "password = 'string'"),
    make_added_line_case("hardcoded_secret", "high", "py", "password = 'supersecret'", "PASSWORD = 'new_password'"),
    make_added_line_case(
        "hardcoded_secret", "high", "py", "api_key = 'my-secret-key'", "secret_key = 'APP_SECRET_KEY'"
    ),
    ("credential_in_url", "high", {}, {"a.ini": "pg://me:password@db"}, {"a.md": "pg://me:password@db"}),
    make_added_line_case("protection_disabled", "high", "js", "g({ origin: '*' });", "g({ origin: '*.acme.io' });"),
    make_added_line_case("debug_enabled", "medium", "js", "g({ debug: true });", "g({ debug: false });"),
    make_added_line_case("hardcoded_secret", "high", "js", f"// {TOKEN}", "const token = 'next_page_token';"),
    make_added_line_case("hardcoded_secret", "high", "app.yml", f"api_key: {PASSWORD}", "api_key: ${API_KEY}"),
    make_added_line_case("hardcoded_secret", "medium", "tests/a.cfg", f"secret = {PASSWORD}", "secret = changeme-123"),
    ("hardcoded_secret", "medium", {}, {"README.md": TOKEN}, {"yarn.lock": TOKEN}),
    make_added_line_case(
        "credential_in_url", "high", "a.ini", f"db = pg://me:{PASSWORD}@db/x", "db = pg://me:${PASS}@db:5432/x"
    ),
    make_added_line_case(
        "tls_verification_disabled", "high", "py", "get(x, verify=False)", "get(x)  # Never verify=False."
    ),
    make_added_line_case(
        "tls_verification_disabled", "high", "go", "g(C{InsecureSkipVerify: true})", "g(C{InsecureSkipVerify: false})"
    ),
    make_added_line_case("tls_verification_disabled", "low", "a.md", "curl -k https://a", "curl -L https://a"),
    make_added_line_case("excessive_permissions", "high", "run.sh", "chmod -R 777 .", "chmod -R 755 ."),
    make_added_line_case("excessive_permissions", "high", "pod.yml", "privileged: true", "# privileged: true"),
    make_added_line_case(
        "protection_disabled", "high", "py", "SESSION_COOKIE_SECURE = False", "SESSION_COOKIE_SECURE = True"
    ),
    make_added_line_case("debug_enabled", "medium", "settings.cfg", "DEBUG = True", "DEBUG = False"),
    make_added_line_case(
        "hardcoded_email", "low", "py", "g('ops@acme.io')", "g('ops@example.com', 'git@github.com:a/b')"
    ),
    make_added_line_case("hardcoded_ip", "low", "py", "g('10.1.2.3')", "g('127.0.0.1', '1.2.3.400', 'v1.2.3.4')"),
]


@pytest.mark.parametrize(
    "kind, severity, base_files, positive_files, negative_files", CASES, ids=[case[0] for case in CASES]
)
def test_rule_matches_positive_case_only(tmp_path, kind, severity, base_files, positive_files, negative_files):
    repo = RepositoryBuilder.from_change(tmp_path / "repo", base_files, positive_files)
    assert {signal.severity for signal in repo.lint_change().signals if signal.kind == kind} == {severity}
    repo.run_git("checkout", "-q", "-b", "negative", "main")
    repo.commit_files(negative_files)
    assert [signal for signal in repo.lint_change().signals if signal.kind == kind] == []


def test_cases_cover_every_signal_kind():
    """`test_weakened_tests.py` covers the kinds that start with "test_"."""
    expected_kinds = {kind for kind in get_args(SignalKind) if not kind.startswith("test_")}
    assert {case[0] for case in CASES} == expected_kinds | {"impacted_caller"}


def test_comments_and_docstrings_produce_no_signals(tmp_path):
    text = "authorize eval(x) db.save() DELETE FROM a; https://a.io catch (e) validate(x) verify=False DEBUG = True"
    before = {f"a.{suffix}": template % "" for suffix, template in TEMPLATES.items()}
    after = {f"a.{suffix}": template % f"/* {text} */" for suffix, template in TEMPLATES.items()}
    after["a.py"] = PYTHON_TEMPLATE % f'"""{text}"""  # {text}'
    assert RepositoryBuilder.from_change(tmp_path / "repo", before, after).lint_change().signals == []


def test_signals_do_not_contain_secrets(tmp_path):
    before = f"def login(password='{PASSWORD}'):\n    validate('{TOKEN}')\n"
    after = f"def login(user, password='{PASSWORD}'):\n    eval('https://me:{PASSWORD}@a.io', '{TOKEN}')  # TODO\n"
    key_assignment = f"key = '{KEY_HEADER}\\nMIIEowIBAAKCAQEA'"
    repo = RepositoryBuilder.from_change(tmp_path / "repo", {"a.py": before}, {"a.py": after, "b.py": key_assignment})
    signals = repo.lint_change().signals
    expected_kinds = {"validation_removed", "dynamic_execution", "public_api_change", "private_key"}
    assert expected_kinds <= {signal.kind for signal in signals}
    serialized = "".join(signal.model_dump_json() for signal in signals)
    assert [secret for secret in (TOKEN[4:20], PASSWORD, "MIIEow") if secret in serialized] == []
    assert collect_secret_values(repo.read_change()) == sorted([TOKEN, PASSWORD])


def test_line_rule_reports_once_per_file_and_secret_rule_three_times(tmp_path):
    content = "".join(f"eval(x{index}, token='{TOKEN}{index}')\n" for index in range(9))
    repo = RepositoryBuilder.from_change(tmp_path / "repo", {}, {"a.py": content})
    kinds = [signal.kind for signal in repo.lint_change().signals]
    assert kinds.count("dynamic_execution") == 1
    assert kinds.count("hardcoded_secret") == 3


def test_signal_ids_do_not_depend_on_other_files(tmp_path):
    first_repo = RepositoryBuilder.from_change(tmp_path / "a", {}, {"a.py": "eval(x)\n"})
    second_repo = RepositoryBuilder.from_change(tmp_path / "b", {"b": "1"}, {"a.py": "eval(x)\n", "c": "2"})
    ids = [signal.id for signal in first_repo.lint_change().signals]
    assert ids == [signal.id for signal in second_repo.lint_change().signals]
    assert len(set(ids)) == len(ids) == 2
