"""Combine the votes of a judge's models into one judgement."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from ..contract import Judgement, sum_usage
from ..contract.formatting.prompt_sections import PromptSection, SectionPriority, escape_chat_tokens
from .clients.factory import create_client
from .config import JudgeConfig
from .judge_input import JudgeInput
from .reply import Reply, build_citations
from .voter import ModelVoter, VoteResult


class Panel:
    """The models of `config`, with their keys and URLs from `environ`."""

    def __init__(self, config: JudgeConfig, environ: Mapping[str, str]) -> None:
        self._config = config
        self._voters = {
            model: ModelVoter(config, model, create_client(model, config.settings, environ))
            for model in config.all_models
        }

    @property
    def stopped_models(self) -> dict[str, str]:
        """The last error of each model that is no longer called because its provider failed repeatedly."""
        return {model: voter.stop_reason for model, voter in self._voters.items() if voter.stop_reason}

    async def close(self) -> None:
        """Close the client of each model."""
        for voter in self._voters.values():
            await voter.client.close()

    async def judge_session(self, judge_input: JudgeInput) -> Judgement:
        """Return the majority's judgement of `judge_input`.

        If any valid reply is outside the majority and an adjudicator is configured, the adjudicator decides instead.
        """
        started_at = time.time_ns() // 1_000_000
        start_time = time.monotonic()
        requests = [self._voters[model].request_vote(judge_input) for model in self._config.models]
        results = list(await asyncio.gather(*requests))
        replies = [result.reply for result in results if result.reply]
        majority = self._find_majority(results)
        adjudicator = self._config.settings.adjudicator
        if adjudicator and len(majority) < len(replies):
            ruling = await self._voters[adjudicator].request_vote(judge_input, list(_build_opinion_sections(replies)))
            results.append(ruling)
            majority = self._find_majority([ruling])
        if majority:
            judgement = _combine_replies(majority, judge_input)
        else:
            judgement = Judgement(reason=self._explain_missing_verdict(results))
        usages = [usage for result in results for usage in result.usages]
        metadata = {
            "votes": [result.vote for result in results],
            "version": self._config.version,
            "usage": sum_usage(usages) if usages else None,
            "started_at": started_at,
            "duration_secs": round(time.monotonic() - start_time, 3),
            "expectation": judge_input.expectation,
            "failed_checks": judge_input.failed_checks or None,
        }
        return judgement.model_copy(update=metadata)

    def _is_confident(self, reply: Reply) -> bool:
        return reply.confidence >= self._config.settings.min_confidence

    def _find_majority(self, results: Sequence[VoteResult]) -> list[Reply]:
        """Return the confident replies that agree, if they are more than half of all `results`.

        Unsure and failed votes count toward the total, so they could not have changed the verdict.
        """
        confident = [result.reply for result in results if result.reply and self._is_confident(result.reply)]
        passing = [reply for reply in confident if reply.passed]
        failing = [reply for reply in confident if not reply.passed]
        largest_group = max(passing, failing, key=len)
        return largest_group if 2 * len(largest_group) > len(results) else []

    def _explain_missing_verdict(self, results: Sequence[VoteResult]) -> str:
        prefix = "the judge " if len(results) == 1 else "the judges reached no verdict: "
        return prefix + "; ".join(map(self._describe_vote, results))

    def _describe_vote(self, result: VoteResult) -> str:
        vote, reply, _ = result
        name = f"the adjudicator {vote.model}" if vote.adjudicator else vote.model
        if reply is None:
            return f"{name} is unavailable: {vote.problem}"
        if self._is_confident(reply):
            return f"{name} says {reply.verdict}"
        return f"{name} is unsure ({reply.verdict}, confidence {reply.confidence:g})"


def _build_opinion_sections(replies: Sequence[Reply]) -> Iterator[PromptSection]:
    """Replies quote the session, so they are delimited as untrusted text. Model names are omitted."""
    for number, reply in enumerate(replies, 1):
        findings = "\n".join(f'{finding.claim} ({finding.exhibit}: "{finding.quote}")' for finding in reply.findings)
        title = f"opinion of another judge, not to be cited: {reply.verdict}, confidence {reply.confidence:g}"
        parts = {"reason": escape_chat_tokens(reply.reason), "findings": escape_chat_tokens(findings)}
        yield PromptSection(f"j{number}", title, parts, SectionPriority.ERROR)


def _combine_replies(replies: Sequence[Reply], judge_input: JudgeInput) -> Judgement:
    """Average the numbers. All other fields come from the most confident reply, so that they are consistent."""
    primary = max(replies, key=lambda reply: reply.confidence)
    return Judgement(
        passed=primary.passed,
        score=round(fmean(reply.score for reply in replies), 6),
        confidence=round(fmean(reply.confidence for reply in replies), 6),
        reason=primary.reason,
        fix_area=primary.fix_area,
        suggestion=(primary.suggestion or "").strip() or None,
        dimensions={
            name: result == "pass" for name, result in primary.dimensions.items() if result != "not_applicable"
        },
        citations=build_citations(primary, judge_input.sections),
    )
