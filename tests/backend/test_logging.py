"""The debug log and its redaction."""

import logging

import pytest

from trace_evals.backend.logging import ROOT_LOGGER_NAME, configure_logging, register_redactor
from trace_evals.backend.redaction import Redactor

SECRET = "made-up-value-123"
logger = logging.getLogger(f"{ROOT_LOGGER_NAME}.example")


@pytest.fixture(autouse=True)
def restored_root_logger(monkeypatch):
    root_logger = logging.getLogger(ROOT_LOGGER_NAME)
    monkeypatch.setattr(root_logger, "handlers", [])
    monkeypatch.setattr(root_logger, "propagate", True)
    yield
    root_logger.setLevel(logging.NOTSET)


def test_debug_messages_are_not_printed_by_default(capsys):
    configure_logging()
    logger.debug("hidden")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("debug", "variable_value"), [(True, ""), (False, "1")])
def test_argument_or_variable_prints_each_message_once(capsys, monkeypatch, debug, variable_value):
    monkeypatch.setenv("EVALS_DEBUG", variable_value)
    configure_logging(debug)
    configure_logging(debug)
    logger.debug("attempt %d", 2)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("DEBUG trace_evals.example: attempt 2")


def test_secrets_are_redacted_from_arguments_and_tracebacks(capsys, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    configure_logging(True)
    try:
        raise ValueError(f"rejected {SECRET}")
    except ValueError:
        logger.debug("sent %s and %r", SECRET, ["sk-ant-" + "a1" * 20], exc_info=True)
    output = capsys.readouterr().err
    assert "sent [masked] and ['[masked]']" in output
    assert "ValueError: rejected [masked]" in output
    assert SECRET not in output


def test_registered_redactor_adds_secrets_and_patterns(capsys):
    configure_logging(True)
    register_redactor(Redactor([SECRET], [r"ticket-\d+"]))
    logger.debug("%s for ticket-42", SECRET)
    assert capsys.readouterr().err.endswith(": [masked] for [masked]\n")


def test_debug_run_logs_to_stderr_without_the_suites_secrets(project):
    program = project.write_file(f"bin/{SECRET}", "#!/bin/sh\necho done\n")
    program.chmod(0o755)
    project.env |= {"EVALS_DEBUG": "1", "TENANT": SECRET}
    project.write_suite(agent=[str(program)], env={"TENANT": "${TENANT}"})
    result = project.run_cli("run", "--json", "--no-report")
    assert result.verdicts == ["pass"]
    assert f"started: {project.root}/bin/[masked]" in result.stderr
    assert SECRET not in result.stderr
