"""Installs the package from a git URL, and runs it outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig

from support.requirements import REPOSITORY, require_program


def test_package_installed_from_git_rehearses_shipped_suite_in_empty_directory(tmp_path):
    git = require_program("git")
    source = tmp_path / "source"
    site = tmp_path / "site"
    empty_directory = tmp_path / "empty"
    ignore_patterns = shutil.ignore_patterns(".*", "tests", "build", "*.egg-info", "__pycache__")
    shutil.copytree(REPOSITORY, source, ignore=ignore_patterns)
    for git_arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "all"],
    ):
        subprocess.run([git, *git_arguments], cwd=source, check=True, capture_output=True)
    pip_arguments = [
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
        f"git+file://{source}",
    ]
    subprocess.run([sys.executable, "-m", "pip", *pip_arguments], check=True, capture_output=True)
    assert {path.name for path in site.iterdir() if not path.name.endswith(".dist-info")} == {"bin", "trace_evals"}

    # -S disables the import hook of the editable install. The dependencies come from PYTHONPATH.
    env = os.environ | {"PYTHONPATH": f"{site}:{sysconfig.get_path('purelib')}"}
    empty_directory.mkdir()
    for agent, exit_code, pass_count in (([], 0, 24), (["--agent", "reference:no-op"], 1, 0)):
        command = [
            sys.executable,
            "-S",
            site / "bin/evals",
            "run",
            "--suite",
            "store-actors",
            "--rehearse",
            "--json",
            *agent,
        ]
        process = subprocess.run(command, cwd=empty_directory, env=env, capture_output=True, text=True)
        assert process.returncode == exit_code, process.stderr
        assert json.loads(process.stdout)["counts"] == {
            "pass": pass_count,
            "fail": 24 - pass_count,
            "wrong-subject": 0,
            "inconclusive": 0,
        }
