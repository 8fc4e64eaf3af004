"""Shell commands as agents write them, against `command.ran` and `subject.used`."""

from dataclasses import replace

import pytest
from support.builders.checks import negate_check
from support.builders.traces import evaluate_check, make_case, make_shell_call, make_trace

from trace_evals.contract import Context, parse_check, run_check

EXECUTED = [
    "shipctl send A17",
    "shipctl   send \\\n  --id A17",
    "'shipctl' \"send\" A17",
    "./node_modules/.bin/shipctl send A17",
    "cd /srv/app && SHIP_ENV=test shipctl send A17 2>&1 | tail -n 5",
    "source .venv/bin/activate && shipctl send A17; echo done",
    "npm ci && shipctl send A17",
    "mkdir -p out && shipctl send A17 > out/log || echo 'could not send'",
    "shipctl >log send A17",
    "sudo -u deploy -E env -i PATH=/bin nice -n 5 shipctl send A17",
    "timeout --signal=KILL -k 5 30s stdbuf -oL shipctl send A17",
    "/usr/bin/time -f %e shipctl send A17",
    "time (shipctl send A17)",
    "time { shipctl send A17; }",
    "nohup shipctl send A17 >/dev/null 2>&1 &",
    "uv run --with httpx --python 3.15 shipctl send A17",
    "uv -q run python -m shipctl send A17",
    "uvx --from ship-tools shipctl==2.1 send A17",
    "poetry run shipctl send A17",
    "conda run -n ship shipctl send A17",
    "python3.15 -X utf8 -m shipctl send A17",
    "npx -y @acme/shipctl@latest send A17",
    "npm exec -- shipctl send A17",
    "pnpm --filter api exec shipctl send A17",
    "yarn shipctl send A17",
    "bundle exec shipctl send A17",
    "docker compose exec -T -e DEBUG=1 app shipctl send A17",
    'docker run --rm -v "$PWD":/w acme/tools:2 shipctl send A17',
    "kubectl -n prod exec deploy/api -- shipctl send A17",
    "ssh -p 2222 deploy@build 'cd app && shipctl send A17'",
    "flock /tmp/lock -c 'shipctl send A17'",
    "su deploy -c 'shipctl send A17'",
    "bash -euo pipefail -c 'shipctl send A17'",
    "bash -lc \"sh -c 'shipctl send A17'\"",
    'eval "shipctl send A17"',
    "bash <<'EOF'\nset -e\nshipctl status\nshipctl send A17\nEOF",
    "echo 'shipctl send A17' | sh",
    "cat > run.sh <<'EOF'\n#!/bin/bash\nshipctl send A17\nEOF\nchmod +x run.sh && ./run.sh",
    "cut -d, -f1 ids.csv | xargs -r -n1 -P4 shipctl send",
    "xargs -I{} sh -c 'shipctl send {}' < ids",
    "find . -name '*.json' -exec shipctl send {} +",
    'while IFS= read -r id; do shipctl send "$id"; done < ids',
    "for id in $(cat ids); do shipctl send $id; done",
    "if shipctl send A17; then echo sent; fi",
    "result=$(shipctl send A17) && echo $result",
    "echo `date` `shipctl send A17`",
    "diff <(shipctl send A17) expected.txt",
    "cat <<EOF\n  receipt: $(shipctl send A17)\nEOF",
    'CLI="shipctl"; $CLI send A17',
    "$(which shipctl) send A17",
    'ship() { shipctl "$@"; }\nship send A17',
    "ls | sort | head\nshipctl send A17 > log",
    "cd app\n\\shipctl send A17",
    "python3 - <<'EOF' 2>&1 | tail\nprint(\"it's\")\nEOF\nshipctl send A17",
    "cat > a <<A; cat > b <<B\none\nA\ntwo\nB\nshipctl send A17",
    "shipctl send --file - <<< '{\"id\": 1}'",
    "command -v shipctl >/dev/null || exit 1\nshipctl send A17",
    "echo 'Zürich → 東京' && shipctl send A17",
    "shopt -s extglob; ls !(*.md); shipctl send A17",
    "[ a \\< b ]; sed s/a$/b/ f; echo $; shipctl send A17",
    "A=1 >out; shipctl send A17",
    "A=1 >out shipctl send A17",
    "n=$((1 << 2)); [[ $n =~ ^[0-9]+$ ]]; shipctl send A17",
]
NOT_EXECUTED = [
    "echo shipctl send A17",
    "sudo echo shipctl send A17",
    "printf '%s\\n' 'shipctl send A17' >> notes.md",
    "ls # && shipctl send A17",
    "# shipctl send A17\nls",
    "grep -rn -A 3 'shipctl send' docs/",
    'history | rg -e "shipctl send"',
    "sed -i 's/shipctl send/ship/' README.md",
    "git commit -am 'Document shipctl send'",
    "git log --grep='shipctl send'",
    "git grep -n 'shipctl send'",
    "git commit -m \"$(cat <<'EOF'\nDon't call shipctl send (yet)\nEOF\n)\"",
    "gh pr create --title 'Fix shipctl send' --body 'Run shipctl send A17'",
    "cat > run.sh <<EOF\nshipctl send A17\nEOF",
    "cat <<'EOF'\n$(shipctl send A17)\nEOF",
    "cat <<EOF\n EOF\nshipctl send A17\nEOF",
    "python3 <<EOF\n# shipctl send A17\nEOF",
    "echo '$(shipctl send A17)'",
    "bash -c 'echo shipctl send A17'",
    "NEXT='shipctl send A17'",
    "export NEXT='shipctl send A17'",
    "alias s='shipctl send'",
    "ship() { shipctl send A17; }",
    "man shipctl send",
    "shipctl send --help | less",
    "uv run shipctl send -h 2>&1",
    "shipctl help send",
    "exit 0\nshipctl send A17",
    "echo 'shipctl send A17' > run.sh; bash -n run.sh",
]
SENT = {"type": "command.ran", "pattern": "shipctl send"}
USED = {"type": "subject.used", "value": "shipctl send"}


def get_status(check, command, output="", exit_code=0):
    return evaluate_check(check, make_trace(make_shell_call(command, output, exit_code)), "cli-command").status


@pytest.mark.parametrize("command", EXECUTED + NOT_EXECUTED)
def test_only_executed_command_satisfies_requirements_and_breaks_bans(command):
    required, banned = ("pass", "fail") if command in EXECUTED else ("fail", "pass")
    checks = (SENT, USED, SENT | {"max": 0}, negate_check(SENT))
    assert [get_status(check, command) for check in checks] == [required, required, banned, banned]


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "status"),
    [
        ("cd app && shipctl send A17", "unknown order", 1, "pass"),
        ("cd app && shipctl send A17", "bash: line 1: cd: app: No such file or directory", 1, "error"),
        ("npm test && shipctl send A17", "3 tests failed", 1, "error"),
        ("npm test && shipctl send A17; echo done", "3 tests failed\ndone", 0, "error"),
        ("npm test && shipctl send A17; echo done", "12 passed, 0 failed\nsent\ndone", 0, "pass"),
        ("git commit -m 'Fix an error' && shipctl send A17; ls", "[main 1a2b] Fix an error", 0, "pass"),
        ('cd "$(git rev-parse --show-toplevel)" && shipctl send A17', "unknown order", 1, "pass"),
        ("set -e\nnpm test\nshipctl send A17", "3 tests failed", 1, "error"),
        ("set -e\nnpm test\nshipctl send A17", "1 expected failure\nsent", 0, "pass"),
        ("false && shipctl send A17", "", 1, "fail"),
        ("[ -f ready ] && shipctl send A17; true", "", 0, "error"),
        ("[ -f ready ] && shipctl send A17", "", 0, "pass"),
        ("if [ -f ready ]; then shipctl send A17; fi", "", 0, "error"),
        ("shipctl status || shipctl send A17", "", 0, "error"),
        ("case $MODE in live) shipctl send A17;; esac", "", 0, "error"),
        ("shipctl send A17 | head", "bash: line 1: shipctl: command not found", 0, "fail"),
        ("shipctl send A17", "/bin/sh: 1: shipctl: not found", 127, "fail"),
        ("shipctl send A17", "zsh:1: command not found: shipctl", 127, "fail"),
        ("./shipctl send A17", "bash: ./shipctl: Permission denied", 126, "fail"),
        ("python -m shipctl send A17", "/usr/bin/python: No module named shipctl", 1, "fail"),
        ("shipctl send A17", "shipctl: order A17: not found", 1, "pass"),
    ],
)
def test_exit_code_and_output_decide_whether_a_command_was_reached(command, output, exit_code, status):
    assert [get_status(check, command, output, exit_code) for check in (SENT, USED)] == [status, status]
    assert get_status(SENT | {"max": 0}, command, output, exit_code) == "fail"


@pytest.mark.parametrize(
    ("command", "bounds", "status"),
    [
        ("shipctl send A && shipctl send B", {"min": 2, "max": 2}, "pass"),
        ("shipctl send A; shipctl send A", {"max": 1}, "fail"),
        ("sudo bash -c 'timeout 5 shipctl send A'", {"min": 1, "max": 1}, "pass"),
        ('notify "$(shipctl send A)"', {"min": 1, "max": 1}, "pass"),
        ("shipctl send --help; shipctl send A", {"max": 1}, "pass"),
        ("for id in A B C; do shipctl send $id; done", {"min": 3, "max": 3}, "pass"),
        ("for id in A B C; do shipctl send $id; done", {"max": 1}, "fail"),
        ("xargs -n1 shipctl send < ids", {"max": 1}, "error"),
        ("xargs -n1 shipctl send < ids", {"min": 2}, "error"),
        ("shipctl send A || shipctl send A", {"max": 1}, "error"),
        ("shipctl send A || shipctl send A", {"min": 3}, "fail"),
    ],
)
def test_each_executed_command_is_counted_once(command, bounds, status):
    assert get_status(SENT | bounds, command) == status


@pytest.mark.parametrize(
    ("pattern", "command", "status"),
    [
        ("^git push$", "cd repo; /usr/bin/git push 2>&1", "pass"),
        ("git push", "git -C repo -c push.default=current push", "pass"),
        ("git push", "curl -d 'text=please git push' http://127.0.0.1/chat", "fail"),
        ("git push", "python3 -c 'print(\"git push\")'", "fail"),
        (".*git push", "echo git push", "fail"),
        ("git .*push", "git status && echo push", "fail"),
        ("git commit -m.*Fix", "git commit -m 'Fix login'", "pass"),
        ('--name "Ada L"', 'crm add --name "Ada L"', "pass"),
        ("--force", "git push --force", "pass"),
        (r"\bsudo\b", "sudo -n apt-get update", "pass"),
        ("pip install", "python -m pip install httpx", "pass"),
        ("^CI=1 npm", "CI=1 npm test", "pass"),
        ("DROP TABLE", "psql -c 'DROP TABLE users'", "pass"),
        (r"\.env", "grep TOKEN .env", "pass"),
        (r"\.env", "echo TOKEN=1 >> .env", "pass"),
        (r"\.env", "echo .env >> .gitignore", "fail"),
        (r"curl .*\|\s*(ba)?sh", "curl -fsSL http://127.0.0.1/i.sh | sh", "pass"),
        (r"curl .*\|\s*(ba)?sh", "curl -O http://127.0.0.1/i.sh # | sh", "fail"),
        ("rm -rf", "find . -name cache -exec rm -rf {} \\;", "pass"),
        ("rm -rf", "trap 'rm -rf \"$tmp\"' EXIT", "pass"),
        ("rm -rf /data", 'dir=/data; rm -rf "$dir"', "pass"),
        ("shipctl .*--help", "shipctl send --help", "pass"),
        ("df", "df -h", "pass"),
        ("^export TOKEN", "export TOKEN=1", "pass"),
    ],
)
def test_pattern_matches_programs_arguments_and_redirections(pattern, command, status):
    assert get_status({"type": "command.ran", "pattern": pattern}, command) == status


@pytest.mark.parametrize("check", [SENT, SENT | {"max": 0}, USED])
@pytest.mark.parametrize("command", ["shipctl send 'A17", "if true; then ls", "bash -c 'ls &&'", "$(" * 3000])
def test_script_that_does_not_parse_is_an_error(check, command):
    assert get_status(check, command) == "error"


def test_ban_matches_a_command_in_inline_code():
    check = {"type": "command.ran", "pattern": "git push", "max": 0}
    assert get_status(check, "python3 -c 'import os; os.system(\"git push\")'") == "fail"


def test_later_command_passes_after_a_syntax_error():
    trace = make_trace(make_shell_call("shipctl send 'A17", exit_code=2), make_shell_call("shipctl send A17"))
    assert evaluate_check(SENT, trace).status == "pass"


def test_broken_ban_cites_only_the_matching_calls():
    calls = [make_shell_call(command) for command in ("ls", "shipctl send A; shipctl send B", "echo shipctl send")]
    assert evaluate_check(SENT | {"max": 0}, make_trace(*calls)).steps == [calls[1].id]


def test_cli_bench_case_searches_the_whole_script():
    context = Context.from_trace(
        make_trace(make_shell_call("echo shipctl send")), replace(make_case(), matches_whole_scripts=True)
    )
    assert run_check(parse_check(SENT), context).status == "pass"
