"""External programs and data that some tests require."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
NPM_BIN = REPOSITORY / "tests/programs/node_modules/.bin"


def skip_or_fail(requirement):
    """Skip the test because `requirement` is missing. In CI, fail it instead."""
    message = f"needs {requirement}"
    if os.environ.get("CI"):
        pytest.fail(message)
    pytest.skip(message)


def require_program(name):
    """Return the path of the program `name` on PATH."""
    return shutil.which(name) or skip_or_fail(name)


def require_npm_programs():
    """Return a PATH that starts with the agent CLIs that `make test` installed, and excludes the user's own."""
    if not (NPM_BIN / "claude").exists():
        skip_or_fail("the programs in tests/programs; run make test")
    _link_node()
    return f"{NPM_BIN}:/usr/bin:/bin"


def _link_node():
    """Link the caller's `node` into `NPM_BIN`. Its own directory may also contain the user's agent CLIs."""
    node = Path(require_program("node")).resolve()
    link = NPM_BIN / "node"
    if link.resolve() != node:
        # The replacement is atomic, because parallel test workers share the directory.
        temp_link = NPM_BIN / f".node-{os.getpid()}"
        temp_link.symlink_to(node)
        temp_link.replace(link)


def require_reference_data(name):
    """Return the path of the third-party data set `name`, which is not part of the repository, or skip the test."""
    path = REPOSITORY.parent / "shared/data" / name
    if not path.exists():
        pytest.skip(f"the reference data {name} is not beside this checkout")
    return path
