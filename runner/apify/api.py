"""A client for Apify's REST API, used to complete Actor run records and to start reference runs."""

import logging
from datetime import timedelta
from typing import Any

from apify_client import ApifyClient

from ...contract import ActorRun, is_object

logger = logging.getLogger(__name__)

MAX_ITEMS = 1_000
_DEFAULT_API_URL = "https://api.apify.com"
_FINISH_TIMEOUT = timedelta(seconds=30)


class ApifyApi:
    """Reads and starts Actor runs.

    Args:
        token: An Apify API token.
        url: The base URL of the API. None selects the public API.
    """

    def __init__(self, token: str, url: str | None) -> None:
        self._client = ApifyClient(token, api_url=(url or _DEFAULT_API_URL).rstrip("/"), max_retries=2)

    def complete_run(self, run: ActorRun) -> None:
        """Fill in the status, cost, input and items of `run` in place, waiting briefly if it is still running.

        Raises:
            LookupError: The API has no run with this id.
        """
        logger.debug("fetching Actor run %s", run.id)
        run_client = self._client.run(run.id)
        remote_run = run_client.get()
        if remote_run and remote_run.status in ("READY", "RUNNING"):
            remote_run = run_client.wait_for_finish(wait_duration=_FINISH_TIMEOUT)
        if remote_run is None:
            raise LookupError("no such run")

        # A name without a matching Actor id was parsed from shell output, which is untrusted.
        has_verified_name = run.actor_id == remote_run.act_id and "/" in (run.actor or "").replace("~", "/")
        if not has_verified_name and (actor := self._client.actor(remote_run.act_id).get()):
            run.actor = f"{actor.username}/{actor.name}"
        run.status = remote_run.status
        run.actor_id = remote_run.act_id
        run.build = remote_run.build_number
        run.dataset_id = remote_run.default_dataset_id
        if remote_run.usage_total_usd is not None:
            run.cost_usd = remote_run.usage_total_usd

        page = self._client.dataset(run.dataset_id).list_items(limit=MAX_ITEMS, timeout="medium")
        run.items = page.items
        run.items_projected = False
        # The reported total lags behind the items by a few seconds.
        run.item_count = max(page.total, len(page.items))
        if run.input is None:
            key_value_store: Any = self._client.key_value_store(remote_run.default_key_value_store_id)
            record = key_value_store.get_record("INPUT")
            run.input = record["value"] if record and is_object(record["value"]) else None

    def run_actor(self, actor: str, actor_input: dict[str, Any], timeout_seconds: float) -> ActorRun:
        """Run `actor` with `actor_input` for at most `timeout_seconds`, and return the completed record."""
        logger.debug("starting Actor %s", actor)
        timeout = timedelta(seconds=timeout_seconds)
        remote_run = self._client.actor(actor).call(
            run_input=actor_input, run_timeout=timeout, wait_duration=timeout, logger=None
        )
        if remote_run is None:
            raise LookupError("the run was not found after it had started")
        run = ActorRun(id=remote_run.id, actor=actor, actor_id=remote_run.act_id, input=actor_input)
        self.complete_run(run)
        return run
