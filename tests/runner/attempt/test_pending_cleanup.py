"""The `cleanup` of a killed attempt runs before any later attempt of its scenario."""

from contextlib import closing

import pytest
from support.dask_cluster import DaskCluster
from support.project import wait_until

from trace_evals.tools import api

AGENT = "if [ ! -e {{root}}/started ]; then touch {{root}}/resource {{root}}/started; sleep 600; fi"


def write_suite(project, cleanup="rm -f {{root}}/resource"):
    checks = [{"type": "verify", "run": "test -e {{root}}/resource"}]
    project.write_suite({"checks": checks, "cleanup": cleanup}, agent=AGENT)


def kill_first_run(project):
    with project.start_cli("run") as process:
        try:
            wait_until((project.root / "started").exists, 120)
        finally:
            process.kill()


def test_new_run_cannot_pass_on_the_resource_of_a_killed_run(project):
    write_suite(project)
    kill_first_run(project)
    assert api.run(root=project.root, repeats=3).summary.counts["fail"] == 3


def test_attempt_is_inconclusive_if_its_pending_cleanup_fails(project):
    write_suite(project, cleanup="false")
    kill_first_run(project)
    (trial,) = api.run(root=project.root, resume="latest", retries=0).summary.trials
    assert (trial.verdict, "cleanup failed" in trial.reasons[0]) == ("inconclusive", True)


@pytest.fixture
def cluster(tmp_path):
    with closing(DaskCluster(tmp_path / "cluster")) as cluster:
        yield cluster


def test_cleanup_of_a_lost_worker_precedes_the_rerun(project, cluster):
    write_suite(project)
    (worker,) = cluster.start_workers({})
    process = project.start_cli("run", "--cluster", cluster.address)
    wait_until((project.root / "started").exists, 120)
    cluster.start_workers({})
    worker.kill()
    process.communicate(timeout=120)
    assert project.run_cli("show", "latest", "--json").verdicts == ["fail"]
