"""Review targets and the review surface, which are computed from lint signals."""

from support.builders.repositories import RepositoryBuilder

from trace_evals.review.models.signal import Signal
from trace_evals.review.models.targets import build_review_targets, compute_review_surface, summarize_change


def test_targets_merge_adjacent_lines_and_surface_counts_only_changed_lines(tmp_path):
    before = [f"{number}\n" for number in range(1, 21)]
    after = [*before[:4], *"a\nb\nc\nd\n", *before[6:]]
    summary = summarize_change(
        RepositoryBuilder.from_change(tmp_path / "r", {"a": "".join(before)}, {"a": "".join(after)}).read_change()
    )
    signals = [
        Signal.create("k", "low", "a", "first", line=3, end_line=5),
        Signal.create("k", "critical", "a", "next to it", line=6),
        Signal.create("k", "medium", "a", "apart", line=8),
        Signal.create("k", "medium", "a", "removed", line=6, side="old"),
        Signal.create("k", "high", "a", "whole file"),
    ]
    assert [
        (target.line, target.end_line, target.side, target.severity, target.reasons)
        for target in build_review_targets(signals)
    ] == [
        (3, 6, "new", "critical", ["next to it", "first"]),
        (0, 0, "new", "high", ["whole file"]),
        (6, 6, "old", "medium", ["removed"]),
        (8, 8, "new", "medium", ["apart"]),
    ]
    assert compute_review_surface(signals, summary).model_dump() == {"changed_lines": 6, "flagged_lines": 4}
