"""Job metadata from the environment variables of GitHub Actions, GitLab, CircleCI, Buildkite and Jenkins."""

from collections.abc import Mapping

from ...contract.results.run import CiJob
from .environment import get_first_variable

_PULL_REQUEST_BRANCH_VARIABLES = ("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME")
_COMMIT_VARIABLES = ("GITHUB_SHA", "CI_COMMIT_SHA", "CIRCLE_SHA1", "BUILDKITE_COMMIT", "GIT_COMMIT")
_BRANCH_VARIABLES = (
    "GITHUB_REF_NAME",
    "CI_COMMIT_REF_NAME",
    "CIRCLE_BRANCH",
    "BUILDKITE_BRANCH",
    "BRANCH_NAME",
    "GIT_BRANCH",
)
_JOB_URL_VARIABLES = ("CI_JOB_URL", "CIRCLE_BUILD_URL", "BUILDKITE_BUILD_URL", "BUILD_URL")
_PIPELINE_VARIABLES = ("GITHUB_RUN_ID", "CI_PIPELINE_ID", "CIRCLE_WORKFLOW_ID", "BUILDKITE_BUILD_ID", "BUILD_TAG")


def get_pull_request_branch(environ: Mapping[str, str]) -> str | None:
    """Return the source branch of the pull request that `environ` describes, if any."""
    return get_first_variable(environ, _PULL_REQUEST_BRANCH_VARIABLES)


def get_pipeline_id(environ: Mapping[str, str]) -> str | None:
    """Return the pipeline id in `environ`, which is the same for all jobs of a matrix."""
    return get_first_variable(environ, _PIPELINE_VARIABLES)


def detect_ci_job(environ: Mapping[str, str]) -> CiJob | None:
    """Return the commit, branch and job URL in `environ`, or None if it has none of them."""
    commit = get_first_variable(environ, _COMMIT_VARIABLES)
    branch = get_pull_request_branch(environ) or get_first_variable(environ, _BRANCH_VARIABLES)
    url = _build_github_job_url(environ) or get_first_variable(environ, _JOB_URL_VARIABLES)
    if not (commit or branch or url):
        return None
    return CiJob(commit=commit, branch=branch, url=url)


def _build_github_job_url(environ: Mapping[str, str]) -> str | None:
    repository = environ.get("GITHUB_REPOSITORY")
    run_id = environ.get("GITHUB_RUN_ID")
    if not (repository and run_id):
        return None
    server_url = environ.get("GITHUB_SERVER_URL") or "https://github.com"
    return f"{server_url}/{repository}/actions/runs/{run_id}"
