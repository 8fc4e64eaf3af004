"""`evals change` and its subcommands."""

from itertools import islice
from typing import Annotated, Any

from typer import Argument, BadParameter, Option, Typer
from typer.core import TyperCommand

from ... import api
from ...terminal import print_json, print_stderr, print_stdout
from ..options import AsJson
lazy from ....backend.system.paths import format_path
lazy from ..output.change import print_change_report, print_plan_report

_BOOLEAN_VALUES = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}


class _GoStyleCommand(TyperCommand):
    """A command that also accepts the flag syntax of Go programs: `--impact=false`, `--ci=true` and `-base main`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options: dict[str, Any] = {
            flag: option for option in self.params for flag in (*option.opts, *option.secondary_opts)
        }
        remaining = iter(args)
        normalized: list[str] = []
        for argument in remaining:
            flag, separator, value = argument.partition("=")
            if f"-{flag}" in options:
                flag = f"-{flag}"
            if argument == "--":
                normalized += [argument, *remaining]
            elif not flag.startswith("--") or flag not in options:
                if self.name == "lint" and flag in _list_review_only_flags():
                    raise BadParameter(f"lint runs no code and asks no model, so {flag} is for `evals change review`.")
                normalized.append(argument)
            elif not options[flag].is_flag:
                normalized += [f"{flag}={value}"] if separator else [flag, *islice(remaining, 1)]
            elif separator and value.lower() not in _BOOLEAN_VALUES:
                raise BadParameter(f"{flag} takes true or false, not '{value}'.")
            elif not separator or _BOOLEAN_VALUES[value.lower()]:
                normalized.append(flag)
            else:
                # `--flag=false` cancels any earlier `--flag`, and becomes the opposite flag if there is one.
                option = options[flag]
                opposite_flags = option.secondary_opts if flag in option.opts else option.opts
                normalized = [*(earlier for earlier in normalized if earlier != flag), *opposite_flags]
        return super().parse_args(ctx, normalized)


change_app = Typer(description="Review a committed change in a git repository.", rich_markup_mode=None)

Repo = Annotated[str, Option("--repo", metavar="DIR", description="The repository.")]
Range = Annotated[
    str | None,
    Argument(
        metavar="[RANGE]", description="A..B (exact) or A...B (from the merge base). Overrides --base and --head."
    ),
]
Base = Annotated[
    str, Option("--base", metavar="REV", description="The revision to compare with. The policy is read from it.")
]
Head = Annotated[str, Option("--head", metavar="REV", description="The changed commit.")]
Exact = Annotated[bool, Option("--exact", description="Compare with the base's tip, not the merge base.")]
Config = Annotated[str | None, Option("--config", metavar="FILE", description="A policy to use instead of the base's.")]
Out = Annotated[
    str | None, Option("--out", metavar="DIR", description="The output directory. Default: .probe in the repository.")
]
Format = Annotated[str, Option("--format", metavar="LIST", description="Any of markdown, json, sarif and pr-comment.")]
ReportUrl = Annotated[
    str | None, Option("--report-url", metavar="URL", description="An https link for the PR comment.")
]
Intent = Annotated[
    str | None, Option("--intent", metavar="TEXT", description="The purpose of the change. List items become criteria.")
]
IntentFile = Annotated[str | None, Option("--intent-file", metavar="FILE", description="Read the intent from a file.")]
Impact = Annotated[bool, Option("--impact/--no-impact", description="List the callers and tests of changed functions.")]
Plan = Annotated[str | None, Option("--plan", metavar="FILE", description="A PLAN.json to check the change against.")]
Ci = Annotated[bool, Option("--ci", description="Exit 2 if human review is required.")]
MaxIterations = Annotated[
    int | None,
    Option(
        "--max-iterations",
        metavar="N",
        description="The maximum number of model responses, 1 to 100. Default: the policy's.",
    ),
]


def _get_option_fields(parameters: dict[str, Any]) -> dict[str, Any]:
    """Return a command's `parameters` without `as_json`. The others are the fields of its options class."""
    return {name: value for name, value in parameters.items() if name != "as_json"}


def _list_review_only_flags() -> set[str]:
    names = review_change.__annotations__.keys() - lint_change.__annotations__.keys()
    return {f"--{name.replace('_', '-')}" for name in names}


@change_app.command("init", cls=_GoStyleCommand)
def init_policy(
    repo: Repo = ".",
    language: Annotated[
        str | None, Option("--language", metavar="NAME", description="go, rust, typescript, javascript or python.")
    ] = None,
    as_json: AsJson = False,
) -> int:
    """Write a .probe.json policy for the repository's language."""
    path, policy = api.init_policy(repo, language)
    if as_json:
        print_json({"path": format_path(path), "policy": policy.model_dump(exclude_none=True)})
    else:
        next_step = "Check its commands" if policy.commands.test else "Add a test command"
        print_stdout(f"Wrote {format_path(path)} (language: {policy.language}).")
        print_stdout(f"{next_step}, then commit it to the base branch, where reviews read it.")
    return 0


@change_app.command("lint", cls=_GoStyleCommand)
def lint_change(
    range: Range = None,
    base: Base = "main",
    head: Head = "HEAD",
    exact: Exact = False,
    repo: Repo = ".",
    config: Config = None,
    out: Out = None,
    format: Format = "markdown,json",
    report_url: ReportUrl = None,
    intent: Intent = None,
    intent_file: IntentFile = None,
    impact: Impact = True,
    plan: Plan = None,
    ci: Ci = False,
    as_json: AsJson = False,
) -> int:
    """Flag the risky lines of a committed change. Runs none of its code and calls no model."""
    result = api.lint_change(api.LintOptions(**_get_option_fields(locals())))
    print_change_report(result.report, result.files, as_json=as_json)
    return result.report.exit_code


@change_app.command("review", cls=_GoStyleCommand)
def review_change(
    range: Range = None,
    base: Base = "main",
    head: Head = "HEAD",
    exact: Exact = False,
    repo: Repo = ".",
    config: Config = None,
    out: Out = None,
    format: Format = "markdown,json",
    report_url: ReportUrl = None,
    intent: Intent = None,
    intent_file: IntentFile = None,
    impact: Impact = True,
    plan: Plan = None,
    ci: Ci = False,
    checks: Annotated[bool, Option("--checks/--no-checks", description="Run the policy's commands and stages.")] = True,
    reviewer: Annotated[
        bool | None,
        Option("--reviewer/--no-reviewer", description="Run the model reviewer. Default: if a model is set."),
    ] = None,
    max_iterations: MaxIterations = None,
    allow_network: Annotated[
        bool, Option("--allow-network", description="Apply the policy's sandbox.network.")
    ] = False,
    allow_prepare_network: Annotated[
        bool, Option("--allow-prepare-network", description="Apply the policy's prepare.network.")
    ] = False,
    no_network: Annotated[
        bool, Option("--no-network", description="Disable the network in every sandbox, overriding other settings.")
    ] = False,
    base_tests: Annotated[
        bool, Option("--base-tests", description="Run the base's versions of changed tests.")
    ] = False,
    impacted_tests: Annotated[
        bool, Option("--impacted-tests", description="Run the tests that reach the change.")
    ] = False,
    fuzz: Annotated[
        bool, Option("--fuzz/--no-fuzz", description="Fuzz changed functions, if the policy has a fuzz section.")
    ] = True,
    cache_dir: Annotated[
        str | None, Option("--cache-dir", metavar="DIR", description="Cache the base's results in this directory.")
    ] = None,
    parallel: Annotated[int, Option("--parallel", metavar="N", description="Concurrent sandboxes, 1 to 4.")] = 1,
    deadline: Annotated[
        str | None, Option("--deadline", metavar="TIME", description="The time limit of the whole review, 1m to 24h.")
    ] = None,
    read_only: Annotated[bool, Option("--read-only", description="Run no code: the model only reads.")] = False,
    ai_impacts_criticality: Annotated[
        bool, Option("--ai-impacts-criticality", description="Let the model lower a signal's severity by one level.")
    ] = False,
    as_json: AsJson = False,
) -> int:
    """Lint, run the policy's commands in a sandbox, and have a model try to reproduce bugs."""
    result = api.review_change(api.ReviewOptions(**_get_option_fields(locals())), print_stderr)
    print_change_report(result.report, result.files, as_json=as_json)
    return result.report.exit_code


@change_app.command("plan", cls=_GoStyleCommand)
def plan_change(
    intent: Intent = None,
    intent_file: IntentFile = None,
    base: Annotated[str, Option("--base", metavar="REV", description="The commit that the plan is based on.")] = "main",
    repo: Repo = ".",
    config: Config = None,
    out: Out = None,
    max_iterations: MaxIterations = None,
    ci: Ci = False,
    as_json: AsJson = False,
) -> int:
    """Get a plan for a change from a model with read-only access, and assess it by fixed rules."""
    result = api.plan_change(api.PlanOptions(**_get_option_fields(locals())), print_stderr)
    print_plan_report(result.report, result.files, as_json=as_json)
    return result.report.exit_code


@change_app.command("report", cls=_GoStyleCommand)
def render_report(
    input: Annotated[
        str | None,
        Option(
            "--input",
            metavar="FILE",
            description="The stored report. Default: confidence-report.json in the output directory.",
        ),
    ] = None,
    repo: Repo = ".",
    out: Annotated[
        str | None, Option("--out", metavar="DIR", description="The output directory. Default: that of the input.")
    ] = None,
    format: Format = "markdown,json",
    report_url: ReportUrl = None,
    ci: Ci = False,
    as_json: AsJson = False,
) -> int:
    """Recompute every status from a stored report's checks, and write the report in any format."""
    result = api.render_report(api.ReportOptions(**_get_option_fields(locals())))
    print_change_report(result.report, result.files, as_json=as_json)
    return result.report.exit_code
