"""A disk cache of what the first screen of a large run needs, which takes seconds to compute from its results."""

from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import orjson

from ...backend import Store
from ...backend.storage.labels import load_labels
from ...backend.system.atomic import write_atomically
from ...contract import hash_json
from ..page.models import ScopeView
from ..page.template import load_page_template

MIN_CACHED_TRIALS = 2000


class FirstScreen(NamedTuple):
    """The HTML page of a run, and the statistics of the whole run."""

    cache_key: str
    document: str
    scope: ScopeView


def compute_cache_key(store: Store, run_id: str, revision: str) -> str:
    """Return a hash of everything that the page of `run_id` at `revision` depends on, in `store` and in the code."""
    run = store.get_run(run_id)
    other_runs = [(other.id, *store.get_revision(other.id)) for other in store.iter_runs(run.suite)]
    # The policy contains the hashes of the script and the styles.
    policy = load_page_template(is_served=True).globals["content_security_policy"]
    return hash_json([version("trace-evals"), policy, revision, other_runs, list(map(list, load_labels(store)))])


def load_first_screen(store: Store, run_id: str) -> FirstScreen | None:
    """Return the cached first screen of the run `run_id` in `store`, which may be outdated, or None."""
    with suppress(OSError, ValueError, TypeError):
        return FirstScreen(*orjson.loads(_get_path(store, run_id).read_bytes()))
    return None


def save_first_screen(store: Store, run_id: str, screen: FirstScreen) -> None:
    """Cache `screen` for the run `run_id` in `store`. A read-only data directory only makes the viewer slower."""
    with suppress(OSError), write_atomically(_get_path(store, run_id)) as file:
        file.write(orjson.dumps(screen, default=tuple))


def _get_path(store: Store, run_id: str) -> Path:
    return store.data_directory / "cache" / "viewer" / f"{run_id}.json"
