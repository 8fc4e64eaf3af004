"""Times `evals change lint` on a 20-file change in a generated 100,000-line repository, cold and with its index."""

import argparse
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import EVALS_EXECUTABLE, Timing, measure_medians, time_command

MODULE_COUNT = 400
FUNCTIONS_PER_MODULE = 20
IMPORTS_PER_MODULE = 4
CHANGED_FILE_COUNT = 20
CHANGED_FUNCTIONS_PER_FILE = 5
TARGET_SECONDS = {"cold": 3, "index cached": 1}
FUNCTION_TEMPLATE = '''

def step_{module}_{number}(order, limit={number}):
    """Sum the lines of an order and add the callee's result."""
    total = 0
    for line in order.lines:
        if line.count > limit:
            total += line.count * line.cents
    rest = {callee}(order)
    return total + rest
'''
TEST_TEMPLATE = """

def test_step_{number}(order):
    total = step_{module}_{number}(order)
    assert total == {number}
"""


def write_module(root: Path, module_index: int, rng: random.Random) -> None:
    """Write module number `module_index` and its tests under `root`.

    Each function calls a function of an earlier module, so the first modules have many transitive callers.
    """
    import_count = IMPORTS_PER_MODULE if module_index else 0
    imported = [(rng.randrange(module_index), rng.randrange(FUNCTIONS_PER_MODULE)) for _ in range(import_count)]
    imports = "".join(f"from app.part_{module} import step_{module}_{number}\n" for module, number in imported)
    callees = [f"step_{module}_{number}" for module, number in imported] or ["len"]
    functions = "".join(
        FUNCTION_TEMPLATE.format(module=module_index, number=number, callee=rng.choice(callees))
        for number in range(FUNCTIONS_PER_MODULE)
    )
    (root / f"app/part_{module_index}.py").write_text(imports + functions)
    tests = "".join(
        TEST_TEMPLATE.format(module=module_index, number=number) for number in range(0, FUNCTIONS_PER_MODULE, 2)
    )
    (root / f"tests/test_part_{module_index}.py").write_text(f"from app.part_{module_index} import *\n{tests}")


def build_repository(root: Path) -> int:
    """Create the repository at `root` with the change checked out, and return its number of lines."""

    def run_git(*arguments: str) -> None:
        identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
        subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)

    rng = random.Random(0)
    for directory in ("app", "tests"):
        (root / directory).mkdir(parents=True)
    for module_index in range(MODULE_COUNT):
        write_module(root, module_index, rng)
    run_git("init", "-b", "main")
    run_git("add", ".")
    run_git("commit", "-m", "Initial commit")
    run_git("checkout", "-b", "change")
    for module_index in range(0, MODULE_COUNT, MODULE_COUNT // CHANGED_FILE_COUNT):
        path = root / f"app/part_{module_index}.py"
        path.write_text(path.read_text().replace("count > limit", "count >= limit", CHANGED_FUNCTIONS_PER_FILE))
    run_git("commit", "-am", "Make the limit inclusive")
    return sum(path.read_text().count("\n") for path in root.rglob("*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory, "repository")
        cache_directory = Path(directory, "cache")
        line_count = build_repository(root)

        def lint_with_cache() -> Timing:
            env = {"XDG_CACHE_HOME": str(cache_directory)}
            return time_command([EVALS_EXECUTABLE, "change", "lint"], root, env=env)

        def lint_without_cache() -> Timing:
            shutil.rmtree(cache_directory, ignore_errors=True)
            return lint_with_cache()

        lint_without_cache()
        function_count = CHANGED_FILE_COUNT * CHANGED_FUNCTIONS_PER_FILE
        print(f"{CHANGED_FILE_COUNT} files and {function_count} functions changed, in {line_count:,} lines of Python")
        timings = measure_medians({"cold": lint_without_cache, "index cached": lint_with_cache}, rounds)
        for name, timing in timings.items():
            print(f"{name}: {timing}, target {TARGET_SECONDS[name]} s")


if __name__ == "__main__":
    main()
