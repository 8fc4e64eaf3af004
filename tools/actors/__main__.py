"""The entry point: `python -m trace_evals.tools.actors runner`, or `judge`."""

import argparse
import asyncio
from importlib.util import find_spec

from ...backend.system.extras import build_missing_extra_error
from ...contract import ExitCode
lazy from .inputs import JudgeInput, RunnerInput
lazy from .jobs import judge_run, run_suite
lazy from .lifecycle import run_actor


def main() -> None:
    """Run the Actor that the command line names."""
    parser = argparse.ArgumentParser(prog="python -m trace_evals.tools.actors", description="Run as an Apify Actor.")
    parser.add_argument("actor", choices=["runner", "judge"])
    actor = parser.parse_args().actor
    if not find_spec("apify"):
        parser.exit(ExitCode.USAGE, f"{build_missing_extra_error('actor', 'apify', 'an Actor')}\n")
    if actor == "runner":
        asyncio.run(run_actor(RunnerInput, run_suite))
    else:
        asyncio.run(run_actor(JudgeInput, judge_run))


if __name__ == "__main__":
    main()
