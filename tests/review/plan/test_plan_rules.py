"""The measurement and assessment of a plan's proposal."""

import pytest
from support.builders.repositories import RepositoryBuilder
from support.builders.reviews import build_proposal, create_shop_repo

from trace_evals.review.models.proposal import Proposal
from trace_evals.review.plan.measures import measure_proposal
from trace_evals.review.plan.rules import assess_proposal
from trace_evals.review.policy.models import Policy
from trace_evals.review.vcs.git import Repository


def assess_on_head(repo, proposal_data):
    proposal = Proposal.model_validate(proposal_data)
    return assess_proposal(proposal, measure_proposal(proposal, Repository.open(repo.root), repo.head), Policy())


def find_signal_kinds(repo, proposal_data):
    return {signal.kind.removeprefix("plan_") for signal in assess_on_head(repo, proposal_data).signals}


def build_library(function_template, header=""):
    """Return source code with one function for each NAME and BODY to substitute into `function_template`.

    `wide` has ten callers, `narrow` has nine, and `untested` has one. The test files call `wide` and `narrow`.
    """
    bodies = {"wide": "1", "narrow": "1", "untested": "1", "refund": "1", "last": "untested()", "caller0": "wide()"}
    bodies |= {f"caller{number}": "wide() + narrow()" for number in range(1, 10)}
    functions = (function_template.replace("NAME", name).replace("BODY", body) for name, body in bodies.items())
    return header + "".join(functions)


JAVASCRIPT_LIBRARY = build_library("export function NAME() { return BODY; }\n")
JAVASCRIPT_TEST = "import { wide, narrow } from './lib';\ntest('both', () => { wide(); narrow(); });\n"
FILES_BY_LANGUAGE = {
    "python": {
        "src/lib.py": build_library("def NAME():\n    return BODY\n"),
        "src/test_lib.py": "from lib import narrow, wide\ndef test_both():\n    wide(), narrow()\n",
    },
    "javascript": {"src/lib.js": JAVASCRIPT_LIBRARY, "src/lib.test.js": JAVASCRIPT_TEST},
    "typescript": {"src/lib.ts": JAVASCRIPT_LIBRARY, "src/lib.test.ts": JAVASCRIPT_TEST},
    "go": {
        "src/lib.go": build_library(
            "func NAME() int { return BODY }\n", header="package lib\n\nfunc Open() int { return 1 }\n"
        ),
        "src/lib_test.go": 'package lib\n\nimport "testing"\n\nfunc TestBoth(t *testing.T) { wide(); narrow() }\n',
    },
    "rust": {
        "src/lib.rs": build_library("pub fn NAME() -> i32 { BODY }\n"),
        "tests/both.rs": "use shop::{narrow, wide};\n#[test]\nfn both() { wide(); narrow(); }\n",
    },
}


@pytest.mark.parametrize("language", FILES_BY_LANGUAGE)
def test_symbol_changes_raise_same_signals_in_every_language(tmp_path, language):
    repo = RepositoryBuilder(tmp_path / "repo")
    repo.commit_files(FILES_BY_LANGUAGE[language])
    path, test_path = FILES_BY_LANGUAGE[language]
    export = "Open" if language == "go" else "last"
    expected_kinds = {
        ("body", "narrow"): set(),
        ("body", export): set(),
        ("add", "charge"): set(),
        ("body", "wide"): {"wide_impact"},
        ("body", "untested"): {"untested_impact"},
        ("body", "refund"): {"sensitive_symbol"},
        ("signature", export): {"exported_signature"},
        ("remove", export): {"exported_signature"},
        ("add", "narrow"): {"inconsistent"},
        ("body", "absent"): {"inconsistent", "unmeasured"},
    }
    actual_kinds = {
        (change, name): find_signal_kinds(repo, build_proposal(f"modify {path}", symbols=[f"{change} {path} {name}"]))
        for change, name in expected_kinds
    }
    assert actual_kinds == expected_kinds
    assert find_signal_kinds(repo, build_proposal(f"add {path.replace('src', 'new')}")) == {"new_package"}
    sibling_and_test = build_proposal(f"add {path.replace('lib', 'more')}", f"add new/{test_path}")
    assert find_signal_kinds(repo, sibling_and_test) == set()


def test_file_changes_flag_category_only_for_medium_or_higher_signals(tmp_path):
    repo = create_shop_repo(tmp_path, {"Main.java": "class Main {}", "notes.md": "Hi", "requirements.txt": "attrs"})
    dependency = {"manifest": "requirements.txt", "name": "attrs", "change": "upgrade"}
    for proposal, expected_kinds, expected_categories in (
        (build_proposal("modify notes.md"), set(), []),
        (build_proposal("add auth/notes.md"), {"critical_path"}, ["Critical parts"]),
        (build_proposal("modify requirements.txt", dependencies=[dependency]), {"dependency_change"}, ["Architecture"]),
        (build_proposal("rename costs.py prices.py"), {"exported_signature"}, ["Architecture"]),
        (build_proposal("delete notes.md"), {"file_deletion"}, ["Other major change"]),
        (build_proposal(*(f"add {number}.md" for number in range(19))), set(), []),
        (build_proposal(*(f"add {number}.md" for number in range(20))), {"large_scope"}, ["Other major change"]),
        (build_proposal("add notes.md", "modify absent.md"), {"inconsistent"}, []),
        (build_proposal("modify Main.java"), {"unmeasured"}, []),
    ):
        assessment = assess_on_head(repo, proposal)
        assert find_signal_kinds(repo, proposal) == expected_kinds
        assert bool(assessment.unverified) == (expected_kinds == {"unmeasured"})
        assert [category.name for category in assessment.categories if category.flagged] == expected_categories
        assert assessment.major == bool(expected_categories)
