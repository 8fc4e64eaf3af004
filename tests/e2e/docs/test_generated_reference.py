"""The generated reference pages match the code."""

import subprocess
import sys

from support.requirements import REPOSITORY


def test_generated_pages_are_up_to_date(tmp_path):
    output_directory = tmp_path / "reference"
    output_directory.mkdir()
    subprocess.run([sys.executable, REPOSITORY / "docs/generate.py", output_directory], check=True)
    for name in ("commands.md", "yaml-keys.md"):
        committed_text = (REPOSITORY / "docs/reference" / name).read_text()
        assert (output_directory / name).read_text() == committed_text, "run make docs"
