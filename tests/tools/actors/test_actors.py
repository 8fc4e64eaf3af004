"""Tests of the runner and judge Actors, with the real Apify SDK."""

import base64
import json
import os
import shutil
import subprocess
import sys

import pytest
from support.builders.claude_events import INIT_EVENT, build_replay_command, build_result_event
from support.fakes.apify_platform import ACTOR_TOKEN, PUBLIC_URL, FakeApifyPlatform
from support.fakes.http_service import HttpService
from support.fakes.scripted_judge import KEY, MODEL, ScriptedJudge, build_verdict
from support.project import wait_until
from support.requirements import REPOSITORY

from trace_evals.contract import UsageError
from trace_evals.tools.actors.checkout import check_out_repository
from trace_evals.tools.actors.inputs import JudgeInput, RunnerInput

HISTORY_STORE = "trace-evals-history"
REPORT_STORE = "trace-evals-reports"


class ActorContainer:
    """Runs an Actor in an empty directory. Without the platform's variables, the SDK keeps its stores in files."""

    def __init__(self, directory):
        self.directory = directory
        self.stores = directory / "storage/key_value_stores"
        (self.stores / "default").mkdir(parents=True)

    def start_actor(self, actor, env):
        argv = [sys.executable, "-m", "trace_evals.tools.actors", actor]
        with (self.directory / "log").open("a") as log:
            return subprocess.Popen(argv, cwd=self.directory, env=os.environ | env, stdout=log, stderr=log)

    def run_actor(self, actor, input, **env):
        (self.stores / "default/INPUT.json").write_text(json.dumps(input))
        exit_code = self.start_actor(actor, env).wait(180)
        assert "Traceback" not in self.log, self.log
        output = json.loads((self.stores / "default/OUTPUT").read_text())
        assert output["exit_code"] == exit_code
        return output

    @property
    def log(self):
        return (self.directory / "log").read_text()

    def list_keys(self, store):
        return sorted(path.name for path in (self.stores / store).iterdir() if "__metadata__" not in path.name)

    def put_record(self, store, key, content):
        (self.stores / store).mkdir(exist_ok=True)
        (self.stores / store / key).write_bytes(content)
        metadata = {"key": key, "content_type": "application/gzip"}
        (self.stores / store / f"{key}.__metadata__.json").write_text(json.dumps(metadata))


@pytest.fixture
def container(tmp_path):
    return ActorContainer(tmp_path / "container")


def commit_all(project):
    def run_git(*arguments):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *author, *arguments], cwd=project.root, text=True).strip()

    run_git("init", "--quiet")
    run_git("add", "--all")
    run_git("commit", "--quiet", "--message", "Change the suite")
    return run_git("rev-parse", "HEAD")


def build_live_input(project, **overrides):
    return {"repository": project.root.as_uri(), "rehearse": False, **overrides}


def build_judge_input(judge):
    return {"judges": [MODEL], "openaiApiKey": KEY, "variables": {"OPENAI_BASE_URL": judge.env["OPENAI_BASE_URL"]}}


def load_definition(actor):
    directory = REPOSITORY / "tools/actors" / actor / ".actor"
    return directory, json.loads((directory / "actor.json").read_text())


def load_input_fields(actor):
    directory, metadata = load_definition(actor)
    return json.loads((directory / metadata["input"]).read_text())["properties"]


def load_input_defaults(actor):
    return {name: field["default"] for name, field in load_input_fields(actor).items() if "default" in field}


@pytest.mark.parametrize(("actor", "input_class"), [("runner", RunnerInput), ("judge", JudgeInput)])
def test_input_schema_matches_input_model(actor, input_class):
    directory, metadata = load_definition(actor)
    assert (directory / metadata["dockerContextDir"]).resolve() == REPOSITORY
    assert all((directory / metadata[file]).is_file() for file in ("dockerfile", "readme", "output"))
    assert set(load_input_fields(actor)) == set(input_class().model_dump())
    assert input_class.from_data(load_input_defaults(actor)).model_dump() == input_class.from_data(None).model_dump()
    secret_fields = {name for name, field in load_input_fields(actor).items() if field.get("isSecret")}
    assert secret_fields == {name for name in load_input_fields(actor) if name.endswith(("Key", "Token", "secrets"))}


def test_input_error_names_field_but_not_value():
    with pytest.raises(UsageError) as raised:
        RunnerInput.from_data({"secrets": {"MY_KEY": ["sample-secret"]}, "repets": 2, "suite": " ", "limit": None})
    assert [problem.split(":")[0] for problem in raised.value.problems] == ["input.secrets.MY_KEY", "input.repets"]
    assert "sample-secret" not in str(raised.value.problems)


def test_default_input_rehearses_without_keys(container):
    output = container.run_actor("runner", load_input_defaults("runner"))
    assert (output["exit_code"], output["suite"], output["rehearsal"]) == (0, "store-actors", True)
    assert output["counts"]["pass"] == sum(output["counts"].values()) > 0
    (page,) = container.list_keys(REPORT_STORE)
    assert output["report_url"].endswith(page) and "latest_url" not in output
    assert {"REPORT.html", "RESULTS"} <= set(container.list_keys("default"))
    assert "[Terminal status message]: Rehearsal on fake data" in container.log


def test_runs_share_history_store_that_judge_actor_reads(project, container):
    project.write_suite({}, {}, agent=["echo", "done"])
    commit_all(project)
    first = container.run_actor("runner", build_live_input(project))
    project.write_suite({}, {"checks": [{"type": "answer.contains", "value": "perfect"}]}, agent=["echo", "done"])
    head = commit_all(project)
    container.put_record(HISTORY_STORE, "9999999999999.demo.bad.evals.gz", b"corrupt")
    second = container.run_actor("runner", build_live_input(project))
    assert (first["exit_code"], second["exit_code"], second["commit"]) == (0, 1, head)
    assert "warning: the trends omit the record 9999999999999.demo.bad.evals.gz" in container.log
    assert second["latest_url"] == first["latest_url"] and len(container.list_keys(REPORT_STORE)) == 3

    for path in (container.stores / HISTORY_STORE).glob("9999*"):
        path.unlink()
    with ScriptedJudge() as judge:
        run_judged = container.run_actor("judge", {"run": first["run"], **build_judge_input(judge)})
    assert (run_judged["run"], run_judged["asked"], run_judged["exit_code"]) == (first["run"], 2, 0)
    assert run_judged["latest_kept"] == f"run {second['run']} is newer"
    assert container.list_keys(HISTORY_STORE) == [first["history_record"], second["history_record"]]
    project.run_cli("merge", container.stores / HISTORY_STORE / run_judged["history_record"])
    assert all(trial["judgement"] for trial in project.run_cli("show", "--json").json["trials"])


def test_judge_actor_grades_exported_run(project, container):
    project.write_suite(agent=["echo", "done"])
    run = project.run_suite("--no-report").json["run"]
    project.run_cli("export", "--out", "mine.evals.gz")
    container.put_record(HISTORY_STORE, "mine.evals.gz", (project.root / "mine.evals.gz").read_bytes())
    with ScriptedJudge() as judge:
        judge.set_script(build_verdict(passed=False))
        output = container.run_actor("judge", {"exportRecord": "mine.evals.gz", **build_judge_input(judge)})
    assert (output["run"], output["counts"]["fail"], output["exit_code"]) == (run, 1, 1)
    assert KEY not in container.log + json.dumps(output)


def test_agent_with_shell_is_rejected_without_sandbox(project, container, tmp_path):
    project.write_suite({"allowBash": True, "solution": {"answer": "done"}})
    commit_all(project)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    output = container.run_actor("runner", {"repository": project.root.as_uri()}, PATH=str(tmp_path / "bin"))
    assert output["exit_code"] == 3 and "needs a sandbox" in output["problems"][0]
    assert container.list_keys(HISTORY_STORE) == []


def test_migration_and_abort_run_no_trial_twice(project, container, tmp_path):
    """Each trial waits for its gate file, then records its own environment and that of the parent `evals` process."""
    agent = f"""
        import os, pathlib, sys, time
        while not os.path.exists("{tmp_path}/gate-" + sys.argv[1]):
            time.sleep(0.05)
        with open("{tmp_path}/paid", "a") as paid:
            print(sys.argv[1], file=paid)
        seen = pathlib.Path(f"/proc/{{os.getppid()}}/environ").read_text() + str(os.environ)
        pathlib.Path("{tmp_path}/seen").write_text(seen)
        print("done", os.environ["SHOP"])
    """
    project.write_suite({}, {}, {}, agent=[*project.write_script(agent), "{{scenario}}"], env={"SHOP": "${SHOP_LOGIN}"})
    first_commit = commit_all(project)
    with FakeApifyPlatform(
        build_live_input(project, concurrency=1, secrets={"SHOP_LOGIN": "made-up-login-4f81"})
    ) as platform:
        default_store = platform.stores["default"]

        def start_and_wait_for_trial(scenario, checkpoint_number):
            actor = container.start_actor("runner", platform.env)
            wait_until(lambda: "STATE" in default_store or actor.poll(), timeout_seconds=120)
            (tmp_path / f"gate-{scenario}").touch()
            wait_until(
                lambda: f"CHECKPOINT-{checkpoint_number:07}" in default_store or actor.poll(), timeout_seconds=120
            )
            return actor

        actor = start_and_wait_for_trial("s1", 1)
        platform.emit_event("migrating")
        wait_until(lambda: platform.rebooted or actor.poll())
        assert actor.poll() is None and "OUTPUT" not in default_store, container.log
        actor.kill()
        actor.wait()
        project.write_suite({"prompt": "Another."}, agent=["false"])
        commit_all(project)

        actor = start_and_wait_for_trial("s2", 2)
        platform.emit_event("aborting")
        assert actor.wait(120) == 130 and platform.status.startswith("Stopped early"), container.log
        aborted = platform.read_json("OUTPUT")
        assert (aborted["counts"]["pass"], aborted["not_run"]) == (2, 1) and "latest_url" not in aborted

        assert start_and_wait_for_trial("s3", 3).wait(120) == 0, container.log
        output = platform.read_json("OUTPUT")
    assert (tmp_path / "paid").read_text().split() == ["s1", "s2", "s3"]
    assert (output["run"], output["commit"], output["counts"]["pass"]) == (aborted["run"], first_commit, 3)
    assert output["latest_url"].startswith(
        f"{PUBLIC_URL}/v2/key-value-stores/{REPORT_STORE}/records/demo-latest.html?sig"
    )
    assert platform.status.startswith("mine (checks only): 3/3") and len(platform.stores[HISTORY_STORE]) == 1

    environments = (tmp_path / "seen").read_text()
    assert "EVALS_HOME" in environments and ACTOR_TOKEN not in environments and "APIFY_" not in environments
    project.write_file("run.evals.gz", "").write_bytes(platform.stores[HISTORY_STORE][output["history_record"]][1])
    project.run_cli("merge", "run.evals.gz")
    traces = project.read_traces()
    assert [trace["answer"].split()[0] for trace in traces] == ["done"] * 3
    assert "made-up-login" not in json.dumps([traces, output, container.log])


def test_restart_does_not_reset_cost_limit(project, container):
    project.write_suite(
        {},
        {},
        agent=build_replay_command(project, INIT_EVENT, build_result_event("done", total_cost_usd=1)),
        format="claude-code",
    )
    commit_all(project)
    for _ in range(2):
        output = container.run_actor("runner", build_live_input(project, maxCost=1), APIFY_PURGE_ON_START="0")
        assert (output["counts"]["pass"], output["not_run"], output["exit_code"]) == (1, 1, 4)


class ForbiddenService(HttpService):
    def respond(self, request):
        return 403, {}, b""


def test_git_token_is_sent_only_in_header(tmp_path):
    with (
        ForbiddenService() as host,
        pytest.raises(UsageError, match="check repository, revision and gitToken") as raised,
    ):
        check_out_repository(f"{host.url}/team/suite.git", "main", "made-up-git-token", tmp_path / "project")
    credentials = host.requests[0].headers["authorization"].removeprefix("Basic ")
    assert base64.b64decode(credentials) == b"x-access-token:made-up-git-token"
    persisted_text = (tmp_path / "project/.git/config").read_text() + str(raised.value)
    assert credentials not in persisted_text and "made-up-git-token" not in persisted_text
    with pytest.raises(UsageError, match="use gitToken"):
        check_out_repository(host.url.replace("//", "//me:password@"), "main", None, tmp_path / "other")
