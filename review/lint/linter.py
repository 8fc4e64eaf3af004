"""Run all lint rules on a change."""

from dataclasses import dataclass

from ..impact.analysis import Impact, analyze_impact, find_impact_signals
from ..models.signal import Signal, sort_signals
from ..policy.models import Policy
from ..vcs.diff import Change
from .file_view import FileView
from .rules.files import find_file_signals, find_untested_file_signals
from .rules.lines import find_line_signals
from .rules.security import find_security_signals
from .rules.symbols import find_api_signals, find_sensitive_function_signals
from .rules.validation import find_removed_validation_signals
from .rules.weakened_tests import find_weakened_test_signals


@dataclass(frozen=True, slots=True)
class LintResult:
    """The signals of a change, most severe first. `impact` is None if impact analysis was disabled."""

    signals: list[Signal]
    impact: Impact | None


def lint_change(change: Change, policy: Policy, include_impact: bool = True) -> LintResult:
    """Find every signal that needs neither code execution nor a model.

    Args:
        change: The change to analyze.
        policy: Supplies the sensitive paths and the inputs of the prepare step.
        include_impact: Whether to index the head commit, to find the callers and tests of changed functions.
    """
    views = [FileView(file) for file in change.files]
    impact = analyze_impact(change) if include_impact else None
    signals = [
        *find_api_signals(change, views),
        *find_removed_validation_signals(views),
        *find_weakened_test_signals(views),
        *find_untested_file_signals(views, impact),
    ]
    if impact:
        signals += find_impact_signals(impact)
    for view in views:
        function_signals = list(find_sensitive_function_signals(view))
        # A signal for a whole function replaces a signal of the same kind for one of its lines.
        reported = {(signal.kind, signal.symbol) for signal in function_signals}
        line_signals = [signal for signal in find_line_signals(view) if (signal.kind, signal.symbol) not in reported]
        signals += [*find_file_signals(view, policy), *function_signals, *line_signals, *find_security_signals(view)]
    return LintResult(sort_signals(signals), impact)
