"""Times `evals audit` on many scenarios, and on one scenario whose tool returns a large result."""

import argparse
import json
import tempfile
from pathlib import Path

from timing import EVALS_EXECUTABLE, time_command

# Pairs of scenario count and rows per tool result.
SIZES = ((1, 10), (100, 10), (1000, 10), (1, 2_000), (1, 20_000))


def write_suite(root: Path, scenario_count: int, row_count: int) -> None:
    """Write a suite of `scenario_count` scenarios under `root`, with a mock tool that returns `row_count` rows."""
    orders = [{"id": 1000 + row, "customer": f"Customer {row:x}", "cents": 91250 + row} for row in range(row_count)]
    profile = {"name": "shop", "mcp": {"name": "shop", "mock": {"orders": {"result": json.dumps({"rows": orders})}}}}
    scenario = {
        "prompt": "What did the first order in Tallinn cost?",
        "checks": [{"type": "subject.used"}, {"type": "answer.grounded"}],
        "solution": {"calls": [{"tool": "orders", "input": {"city": "Tallinn"}}], "answer": "{{ last.rows[0].cents }}"},
    }
    scenarios = [{"id": f"s{number}", **scenario} for number in range(scenario_count)]
    files = {
        "profiles/shop.yaml": profile,
        "scenarios/shop/team/orders.yaml": {"subject": "orders", "scenarios": scenarios},
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(json.dumps(content))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="Divide every size by N, for a smoke test.")
    divisor = parser.parse_args().shrink
    for size in SIZES:
        scenario_count, row_count = (max(1, count // divisor) for count in size)
        with tempfile.TemporaryDirectory() as directory:
            write_suite(Path(directory), scenario_count, row_count)
            timing = time_command([EVALS_EXECUTABLE, "audit"], Path(directory))
        print(f"{scenario_count:,} scenarios, {row_count:,} rows per result: {timing}")


if __name__ == "__main__":
    main()
