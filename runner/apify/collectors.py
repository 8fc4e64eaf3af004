"""Collectors for evidence about Actor runs."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...contract import ActorRun, Evidence, as_text, hash_json
from ...contract.checks.apify import UNFINISHED_STATUSES
from ...contract.formatting import truncate_text
from ..transcripts import Transcript
from ..trial.collectors import register_collector
from ..trial.context import Trial
from .server import API_URL_VARIABLE, TOKEN_VARIABLE
lazy from .api import ApifyApi
lazy from .cli_runs import extract_cli_runs
lazy from .fake_server import FakeApifyServer, get_fake_apify_server
lazy from .mcp_runs import extract_mcp_runs, find_account_error

REFERENCE_COLLECTOR = "apify-reference"
_MAX_ERROR_LENGTH = 200


@register_collector("apify-runs-from-mcp")
def collect_mcp_runs(trial: Trial, transcript: Transcript) -> Evidence:
    """Collect the Actor runs that the MCP calls in `transcript` started."""
    if account_error := find_account_error(transcript.tool_calls):
        transcript.record_fault("mcp", f"the Apify account could not start a run: {account_error}")
    return _complete_runs(trial, extract_mcp_runs(transcript.tool_calls), from_shell=False)


@register_collector("apify-runs-from-cli")
def collect_cli_runs(trial: Trial, transcript: Transcript) -> Evidence:
    """Collect the Actor runs that the `apify` commands in `transcript` started."""
    # An agent that was granted only MCP tools must not bypass the proxy by reporting a shell command.
    may_use_shell = trial.scenario.allow_bash or not trial.mcp_urls
    runs = extract_cli_runs(transcript.tool_calls) if may_use_shell else []
    return _complete_runs(trial, runs, from_shell=True)


@register_collector(REFERENCE_COLLECTOR)
def collect_reference_run(trial: Trial, transcript: Transcript) -> Evidence:
    """Run the subject with the scenario's `reference` input. Trials with the same reference share one Actor run."""
    reference = trial.scenario.reference
    actor = trial.case.subject
    if not (reference and actor):
        raise LookupError("a reference run needs 'reference' and a subject")

    def run_reference() -> Evidence:
        client = _get_client(trial)
        if client is None:
            raise LookupError(f"a reference run needs {TOKEN_VARIABLE}")
        try:
            return Evidence(reference=client.run_actor(actor, reference.input, reference.max_secs))
        except Exception as error:  # Returned and therefore cached, so that later trials do not pay for a retry.
            return Evidence(failures={REFERENCE_COLLECTOR: f"the reference run failed: {_format_error(error)}"})

    def get_shared_reference() -> dict[str, Any]:
        cache_key = hash_json([actor, reference.cache_key, reference.input])
        return trial.run_context.get_or_create(cache_key, run_reference).to_data()

    cassette_key = f"the reference run of {actor} with {as_text(reference.input)}"
    return Evidence.model_validate(_fetch_through_cassette(trial, cassette_key, get_shared_reference))


def _get_client(trial: Trial) -> ApifyApi | FakeApifyServer | None:
    """Return the run's shared client, or None without a token. A token is sent only to the API configured with it."""
    context = trial.run_context
    if context.run.rehearsal:
        return get_fake_apify_server(context)
    is_offline = context.cassettes is not None and context.cassettes.is_offline
    server_envs = [] if is_offline else [trial.expand_env(server.env) for server in trial.case.profile.mcp]
    for env in (*server_envs, trial.env, context.environ):
        if env.get(TOKEN_VARIABLE):
            token = env[TOKEN_VARIABLE].strip()
            api_url = env.get(API_URL_VARIABLE) or context.environ.get(API_URL_VARIABLE)
            return context.get_or_create((token, api_url), partial(ApifyApi, token, api_url))
    return None


def _fetch_through_cassette(trial: Trial, cassette_key: str, fetch: Callable[[], Any]) -> Any:
    """Record or replay the result of `fetch`. `cassette_key` is stored in cassettes, so its text must not change."""
    session = trial.call_log.cassette_session
    return session.fetch_evidence(cassette_key, fetch) if session else fetch()


def _complete_runs(trial: Trial, runs: list[ActorRun], *, from_shell: bool) -> Evidence:
    failures: dict[str, str] = {}
    for index, run in enumerate(runs):
        has_run_id = run.id != run.step
        if not (run.witnessed and has_run_id):
            continue
        fetch = partial(_fetch_run, trial, run, from_shell=from_shell)
        try:
            # Shell commands also run live during a replay, so their Actor runs are not in the cassette.
            response = fetch() if from_shell else _fetch_through_cassette(trial, f"the Actor run {run.id}", fetch)
        except LookupError as error:
            failures[f"apify {run.id}"] = str(error)
            continue
        if response:
            runs[index] = ActorRun.model_validate(response["run"] | {"step": run.step})
            if response["failure"]:
                failures[f"apify {run.id}"] = response["failure"]
    return Evidence(actor_runs=runs, failures=failures or None)


def _fetch_run(trial: Trial, run: ActorRun, *, from_shell: bool) -> dict[str, Any] | None:
    """Return the completed `run` and any API failure, in the form that a cassette stores. None without a token."""
    client = _get_client(trial)
    if client is None:
        return None
    failure = None
    try:
        client.complete_run(run)
    except Exception as error:
        failure = f"Apify's API returned no data for run {run.id}: {_format_error(error)}"
        if from_shell and type(error) is LookupError:
            run.witnessed = False  # The id came from shell output, which is untrusted, and the API does not know it.
        if run.status in UNFINISHED_STATUSES:
            run.status = None
            run.item_count = None
    return {"run": run.model_dump(exclude={"step"}, exclude_defaults=True), "failure": failure}


def _format_error(error: Exception) -> str:
    return truncate_text(str(error), _MAX_ERROR_LENGTH)
