"""The plugin's hooks. Every pytest session loads them, so the library is imported only if `--evals` is set."""

from collections.abc import Generator, Sequence

import pytest

lazy from ...backend.logging import configure_logging
lazy from ...runner.agents import Agent
lazy from .items import collect_scenario_items

# pluggy evaluates a hook's annotations but not this alias, so `Agent` stays unimported.
type Agents = Sequence[str | Agent]


class _HookSpecs:
    @pytest.hookspec
    def pytest_evals_agents(self, config: pytest.Config, suite: str) -> Agents | None:
        """Return the agents that run `suite`. Ignored if `--evals-agent` is set."""


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(_HookSpecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    add_option = parser.getgroup("evals", "trace-evals").addoption
    add_option("--evals", action="append", default=[], metavar="SUITE", help="Add this suite's scenarios as tests.")
    add_option("--evals-root", metavar="DIR", help="The project directory, which contains profiles/.")
    add_option("--evals-agent", action="append", default=[], metavar="KIND[:MODEL]", help="An agent. Repeatable.")
    add_option("--evals-judge", action="append", default=[], metavar="MODEL", help="A judge model. Repeatable.")
    add_option("--evals-no-judge", action="store_true", help="Decide verdicts by checks alone.")
    add_option("--evals-rehearse", action="store_true", help="Run solutions against fake data. Needs no key.")
    add_option("--evals-live", action="store_true", help="Do not confine a rehearsal or a misbehaving agent.")
    add_option("--evals-record", action="store_true", help="Save each trial's MCP traffic as a cassette.")
    add_option("--evals-replay", action="store_true", help="Serve MCP calls from cassettes, with no server.")
    add_option("--evals-repeats", type=int, metavar="N", help="Trials per scenario and agent. All must pass.")
    add_option("--evals-concurrency", type=int, metavar="N", help="Concurrent trials.")
    add_option("--evals-sandbox", metavar="KIND", help="auto, bubblewrap, docker, podman or none.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "evals: a scenario of a trace-evals suite, added by --evals")
    if not config.option.evals:
        return
    if config.getoption("dist", "no") != "no":
        raise pytest.UsageError("each xdist worker would run the whole suite; use -n 0 and --evals-concurrency N")
    configure_logging()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, object, object]:
    """Add the scenarios before any other hook runs, so that -k, -m and --lf also select among them."""
    if config.option.evals:
        items += collect_scenario_items(session, config.option.evals)
    return (yield)
