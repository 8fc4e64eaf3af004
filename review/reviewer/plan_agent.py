"""The planner: a model that proposes a change, with read-only access to the base commit."""

from pathlib import Path
from typing import NamedTuple

from pydantic import ConfigDict

from ...backend.llm.endpoint import Endpoint
from ...backend.redaction import Redactor
from ...contract.formatting.prompt_sections import PromptSection, SectionPriority
from ..models.investigation import AuditEntry, Investigation
from ..models.proposal import Proposal
from ..report.redaction import redact_document
from ..vcs.git import Repository
from .read_tools import RepositoryReadTools, build_file_listing
from .tool_loop import LoopLimits, Tool, ToolLoop

_INSTRUCTIONS = Path(__file__).with_name("plan_instructions.md").read_text()


class _SubmitPlanArguments(Proposal):
    """Submit the plan, which ends your work."""

    model_config = ConfigDict(title="Plan")


class PlannerResult(NamedTuple):
    """The outcome of the conversation with the planner."""

    proposal: Proposal | None
    """The redacted proposal, or None if the model submitted no valid one."""
    investigation: Investigation
    audit: list[AuditEntry]


def request_proposal(
    intent: str, repository: Repository, commit: str, *, endpoint: Endpoint, limits: LoopLimits, redactor: Redactor
) -> PlannerResult:
    """Run the planner until it submits a valid proposal or reaches a limit.

    Args:
        intent: What the change should accomplish.
        repository: The repository that the model can read.
        commit: The only commit that the model can read.
        endpoint: The model to call.
        limits: The limits on the conversation.
        redactor: Applied to everything that is sent to the model, and to the proposal.
    """
    proposal: Proposal | None = None

    def submit_plan(arguments: _SubmitPlanArguments) -> str:
        nonlocal proposal
        proposal = Proposal.model_validate(redact_document(arguments.model_dump(), redactor))
        return "Accepted."

    read_tools = RepositoryReadTools(repository, {"base": commit, "candidate": commit}, [], redactor)
    tools = [*read_tools.tools, Tool("submit_plan", _SubmitPlanArguments, submit_plan, is_final=True)]
    prompt_sections = [
        PromptSection("intent", "what to plan", {"": intent}, SectionPriority.OUTCOME),
        build_file_listing(list(repository.read_tree(commit))),
    ]
    loop = ToolLoop(endpoint, tools, limits, redactor)
    investigation = loop.run_conversation(_INSTRUCTIONS, prompt_sections)
    return PlannerResult(proposal, investigation, loop.audit)
