"""Prompts for a verdict on each trial of a label session."""

import sys

from ...contract import TrialResult
from ..api import LabelSession
from ..terminal import print_stderr, print_text
from .output.conversation import format_conversation

_PROMPT = "Was the task done? [p]ass or [f]ail, then an optional note; [s]kip, [m]ore text, [b]ack, [q]uit"
_ACTION_BY_REPLY = {
    **dict.fromkeys(("p", "pass", "y", "yes"), "pass"),
    **dict.fromkeys(("f", "fail", "n", "no"), "fail"),
    **dict.fromkeys(("s", "skip"), "skip"),
    **dict.fromkeys(("m", "more"), "more"),
    **dict.fromkeys(("b", "back"), "back"),
    **dict.fromkeys(("q", "quit"), "quit"),
}


def prompt_for_labels(session: LabelSession, *, use_stderr: bool) -> None:
    """Show each trial of `session`, on stderr if `use_stderr` is true, and save the verdicts read from stdin."""
    if not session.trials:
        print_stderr(f"Every judged trial of run {session.run.id} has a label.")
    index = 0
    action = None
    while index < len(session.trials) and action != "quit":
        trial = session.trials[index]
        print_text(f"\n== {index + 1} of {len(session.trials)}: {trial.scenario}", use_stderr=use_stderr)
        print_text(_format_trial(session, trial, full=action == "more"), use_stderr=use_stderr)
        sys.stdout.flush()
        action, note = _read_reply()
        if action in ("pass", "fail"):
            session.save_label(trial, action == "pass", note)
        if action == "back":
            index = max(0, index - 1)
        elif action != "more":
            index += 1


def _format_trial(session: LabelSession, trial: TrialResult, *, full: bool) -> str:
    text = format_conversation(session.read_trace(trial), trial, session.run, full=full)
    # Drop the heading, which shows a verdict.
    text = text.partition("\n")[2]
    if expected := session.read_expected(trial):
        text += f"\nExpected: {expected}"
    return text


def _read_reply() -> tuple[str, str | None]:
    """Prompt until the reply is valid, and return its action and note. End of input means quit."""
    while True:
        print_stderr(_PROMPT)
        reply, _, note = (sys.stdin.readline() or "q").strip().partition(" ")
        if action := _ACTION_BY_REPLY.get(reply.lower()):
            return action, note.strip().encode(errors="replace").decode() or None
