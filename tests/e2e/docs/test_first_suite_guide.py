"""Runs the commands of the guide to writing a first suite, in order."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from support.fakes.scripted_model import ScriptedModel, ShellCall
from support.project import EVALS_EXECUTABLE
from support.requirements import REPOSITORY, require_npm_programs, require_program


def iter_shell_commands(page):
    """Yield each shell block of `page`, and for each YAML block a command that writes the file its first line names."""
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        path = text.partition("\n")[0].removeprefix("# ")
        yield text if language == "sh" else f"printf %s {shlex.quote(text)} > {shlex.quote(path)}\n"


def test_guide_commands_produce_passing_run(project):
    require_program("bwrap")
    script = "".join(iter_shell_commands((REPOSITORY / "docs/guides/first-suite.md").read_text(encoding="utf-8")))
    with ScriptedModel() as model:
        model.set_script(ShellCall("shipctl send A17"), "The tracking code is TRK-4821.")
        env = os.environ | model.env | {"PATH": f"{Path(EVALS_EXECUTABLE).parent}:{require_npm_programs()}"}
        process = subprocess.run(["bash", "-ec", script], cwd=project.root, env=env, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "FAIL send-one-order" in process.stdout and "warning" not in process.stderr
    trial = project.run_cli("show", "latest", "--json").trial
    assert (trial["agent"], trial["verdict"]) == ("claude-code", "pass")
