"""Create the cassette session of a trial."""

from ...trial.context import Trial
from ...trial.servers import has_cassette
lazy from .recorder import CassetteRecorder
lazy from .replayer import CassetteReplayer
lazy from .session import CassetteSession


def open_cassette_session(trial: Trial, agent: str) -> CassetteSession | None:
    """Return the recorder or replayer for `trial` of the agent named `agent`, or None if it uses no cassette."""
    store = trial.run_context.cassettes
    if not (store and has_cassette(trial.case, trial.run_context.environ)):
        return None
    if store.is_replaying:
        return CassetteReplayer(trial, store, agent)
    return CassetteRecorder(trial, store, agent)
