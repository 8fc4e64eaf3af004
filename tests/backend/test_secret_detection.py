"""The secret parts of values, the secret options of commands, and the values in `.env` files."""

import base64
import json

import pytest

from trace_evals.backend import Redactor
from trace_evals.backend.redaction import find_secrets
from trace_evals.backend.redaction.secrets import find_argument_secrets, find_dotenv_secrets
from trace_evals.contract.grading.redacted import MASK
from trace_evals.tools import api

SECRET = "made-up-Value-123"


@pytest.mark.parametrize(
    "value",
    [
        f"postgres://app:{SECRET}@db.example/app",
        f"redis://:{SECRET}@cache.example:6379/0",
        f"mongodb+srv://app:{SECRET.replace('-', '%2D')}@a.example,b.example/app?retryWrites=true",
        f"https://{SECRET}@errors.example/12",
        f"https://api.example/mcp?profile=a&api_key={SECRET}",
        f"https://blob.example/a?sv=2024&sig={SECRET}",
        f"jdbc:postgresql://db.example/app?user=app&password={SECRET}",
        f"Server=db.example;User Id=app;Pwd={SECRET};Encrypt=true",
        f"AccountName=shop;AccountKey={SECRET}",
        f"host=db.example password='{SECRET}' dbname=app",
        f"Bearer {SECRET}",
        f"Authorization: token {SECRET}",
        "Basic " + base64.b64encode(f"app:{SECRET}".encode()).decode(),
        json.dumps({"installed": {"client_id": "a", "client_secret": SECRET}}),
        json.dumps([{"accessKey": SECRET}]),
        json.dumps({"headers": {"Authorization": f"Bearer {SECRET}"}}),
        json.dumps({"database": f"mysql://app:{SECRET}@db.example"}),
    ],
)
def test_secret_part_is_redacted_alone(value):
    assert Redactor([value]).redact_text(f"<{SECRET}>") == f"<{MASK}>"
    assert SECRET in find_secrets({"SETTING": value})


@pytest.mark.parametrize("password", ["postgres", "password", "abc"])
def test_short_or_default_password_is_redacted_only_in_its_url(password):
    redactor = Redactor([f"postgres://app:{password}@db.example/app"])
    assert redactor.redact_text(f"pg://app:{password}@db {password}") == f"pg://{MASK}@db {password}"


def test_line_of_a_multi_line_key_is_redacted_alone():
    credentials = json.dumps({"private_key": f"-----BEGIN KEY-----\n{'Ab1/' * 16}\n{'Cd2+' * 8}\n-----END KEY-----\n"})
    assert Redactor([credentials]).redact_text(f"2: {'Ab1/' * 16}\n3: {'Cd2+' * 8}") == f"2: {MASK}\n3: {MASK}"


def test_public_parts_are_not_redacted():
    credentials = {"project_id": "shop-project", "token_uri": "https://login.example/token", "private_key": SECRET}
    text = "shop-project https://login.example/token db.example"
    assert Redactor([json.dumps(credentials), f"pg://app:{SECRET}@db.example"]).redact_text(text) == text


def test_base64_key_that_starts_with_a_slash_is_not_a_path():
    key = "/Ab1" * 10
    assert find_secrets({"AWS_SECRET_ACCESS_KEY": key, "TOKEN_FILE": "/run/secrets/token"}) == [key]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--api-key", SECRET],
        [f"--accessToken={SECRET}"],
        ["run", "-e", f"SHOP_TOKEN={SECRET}", "image"],
        [f"--env=SHOP_TOKEN={SECRET}"],
        ["--header", f"Authorization: Bearer {SECRET}"],
        ["--header", f"X-Api-Key:{SECRET}"],
        ["--config", json.dumps({"shopApiKey": SECRET})],
        [f"postgresql://app:{SECRET}@db.example/app"],
        [f"--dsn=postgresql://app:{SECRET}@${{HOST}}/app"],
    ],
)
def test_secret_option_is_found(arguments):
    assert SECRET in find_argument_secrets(arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--max-tokens", "100000000"],
        ["--token-file", "config/token.txt"],
        ["--api-key-env", "SHOP_API_KEY"],
        ["--auth", "--read-only"],
        ["--api-key", "${SHOP_API_KEY}"],
        ["--credentials", "{{root}}/credentials.json"],
        ["-y", "@shop/server", "https://shop.example:8080/mcp?tools=search,checkout"],
    ],
)
def test_other_option_is_not_a_secret(arguments):
    assert find_argument_secrets(arguments) == []


@pytest.mark.parametrize(
    ("line", "expected_line"),
    [
        (f"STRIPE_LIVE={SECRET}", f"STRIPE_LIVE={MASK}"),
        (f'export SIGNING="{SECRET}" # rotated', f'export SIGNING="{MASK}" # rotated'),
        ('PEM="first-line\nsecond-line"', f'PEM="{MASK}"'),
        ("DB_PASSWORD=correcthorse", f"DB_PASSWORD={MASK}"),
        ("DB_PASSWORD='root'", MASK),
        ("NODE_ENV=production", None),
        ("OPENAI_MODEL=gpt-4o-mini", None),
        ("API=http://localhost:3000", None),
        ("not an assignment", None),
    ],
)
def test_dotenv_values_are_redacted_except_plain_settings(line, expected_line):
    assert Redactor(find_dotenv_secrets(f"PORT=80\n\n{line}\n")).redact_text(line) == (expected_line or line)


def test_undeclared_secrets_are_not_stored_by_a_run_or_a_recheck(project):
    def write_suite(value):
        scenario = {
            "fixtures": [{"from": "app", "to": "."}],
            "env": {"DSN": "postgres://app:made-up-password@db.example"},
            "checks": [{"type": "workspace.file", "path": "api/.env.local", "contains": value}],
        }
        project.write_suite(scenario, agent=["sh", "-c", 'cat api/.env* "$0"; echo $DSN $2', "{{root}}/.env", *options])

    options = ["--token", "made-up-option"]
    project.write_file("app/api/.env.local", "STRIPE=made-up-fixture\n")
    project.write_file(".env", "SHOP_TOKEN=made-up-project\n")
    write_suite("STRIPE=made-up-fixture")
    assert api.run(root=project.root).summary.trials[0].verdict == "pass"
    write_suite("STRIPE")
    api.recheck(root=project.root)
    assert project.read_traces()[0]["answer"].count(MASK) == 4
    assert b"made-up" not in b"".join(path.read_bytes() for path in project.root.glob(".evals/evals.db*"))
