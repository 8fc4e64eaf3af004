"""The files that the host and a sandboxed command exchange: injected scripts in, reports out."""

import os
import shutil
from pathlib import Path

INJECTED_SOURCE_DIRECTORY = Path(__file__).with_name("injected")
MAX_REPORT_BYTES = 64 * 2**20

# Paths inside the sandbox.
TOOLS_DIRECTORY = "/run/evals-tools"
OUTPUT_DIRECTORY = "/run/evals-out"
NODE_REPORTER_PATH = f"{TOOLS_DIRECTORY}/results.cjs"
NODE_FUZZ_DRIVER_PATH = f"{TOOLS_DIRECTORY}/fuzz.cjs"
PYTHON_FUZZ_DRIVER_PATH = f"{TOOLS_DIRECTORY}/fuzz_driver.py"

# File names in `OUTPUT_DIRECTORY`.
RUNNER_RESULTS_FILE = "results"
"""Written by a test runner's own reporter. This is `{results_out}` in a policy."""
INJECTED_RESULTS_FILE = "own-results"
"""Written by an injected reporter or fuzz driver."""
COVERAGE_FILE = "coverage"
"""`{coverage_out}` in a policy."""

_SOURCE_NAMES_BY_SANDBOX_PATH = {
    f"{TOOLS_DIRECTORY}/sitecustomize.py": "results_reporter.py",
    NODE_REPORTER_PATH: "results_reporter.js",
    NODE_FUZZ_DRIVER_PATH: "fuzz_driver.js",
    PYTHON_FUZZ_DRIVER_PATH: "fuzz_driver.py",
}


def install_injected_scripts(directory: Path) -> None:
    """Create `directory` with the content of `TOOLS_DIRECTORY`: the scripts, and a pytest entry point for one."""
    dist_info = directory / "evals_results-0.dist-info"
    dist_info.mkdir(parents=True)
    (dist_info / "METADATA").write_text("Metadata-Version: 2.1\nName: evals-results\nVersion: 0\n")
    (dist_info / "entry_points.txt").write_text("[pytest11]\nevals_results = sitecustomize\n")
    for sandbox_path, source_name in _SOURCE_NAMES_BY_SANDBOX_PATH.items():
        shutil.copyfile(INJECTED_SOURCE_DIRECTORY / source_name, directory / os.path.basename(sandbox_path))


def read_output_file(directory: Path, *names: str) -> bytes | None:
    """Read the first of `names` in `directory` that is a regular file of at most `MAX_REPORT_BYTES`.

    The command may have created a symbolic link or a FIFO instead, and neither is opened.
    """
    for name in names:
        path = directory / name
        if os.path.realpath(path) == str(path) and path.is_file() and path.stat().st_size <= MAX_REPORT_BYTES:
            return path.read_bytes()
    return None
