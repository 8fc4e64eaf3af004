"""Lints each of the latest commits of a repository, and prints the number of signals by severity and kind."""

import argparse
from collections import Counter

from trace_evals.contract.trace.evidence import SEVERITIES
from trace_evals.review.lint.linter import lint_change
from trace_evals.review.models.signal import is_at_least
from trace_evals.review.policy.loader import load_policy
from trace_evals.review.vcs.diff import read_change, resolve_revisions
from trace_evals.review.vcs.git import Repository


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("--head", default="HEAD")
    parser.add_argument("--commits", type=int, default=50)
    options = parser.parse_args()
    repository = Repository.open(options.repository)
    head = repository.resolve_commit(options.head)
    commits = repository.run_git("rev-list", "--no-merges", "--min-parents=1", f"-n{options.commits}", head).split()
    severity_counts = Counter[str]()
    kind_counts = Counter[str]()
    flagged_commit_count = 0
    for commit in map(bytes.decode, commits):
        change = read_change(repository, resolve_revisions(repository, f"{commit}~..{commit}"))
        signals = lint_change(change, load_policy(repository, change.revisions.base_tip).policy).signals
        severity_counts.update(signal.severity for signal in signals)
        kind_counts.update(f"{signal.kind} ({signal.severity})" for signal in signals)
        flagged_commit_count += any(is_at_least(signal.severity, "high") for signal in signals)
    print(f"{len(commits)} commits up to {head[:12]}; {flagged_commit_count} have a high or critical signal")
    print(
        "Signals per commit: "
        + ", ".join(f"{severity_counts[severity] / len(commits):.2f} {severity}" for severity in reversed(SEVERITIES))
    )
    for kind, count in kind_counts.most_common():
        print(f"{count:6} {kind}")


if __name__ == "__main__":
    main()
