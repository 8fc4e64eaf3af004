"""Reading a change from git: revisions, unusual files, and changes that try to hide code or run programs."""

import os
from pathlib import Path

import pytest
from support.builders.repositories import RepositoryBuilder

from trace_evals.contract import UsageError
from trace_evals.review.policy.loader import load_policy
from trace_evals.review.vcs import diff
from trace_evals.review.vcs.diff import read_change, resolve_revisions
from trace_evals.review.vcs.git import Repository

RISKY_CODE = "eval(x)\n"


def find_signal_locations(repo, kind):
    return [(signal.path, signal.line) for signal in repo.lint_change().signals if signal.kind == kind]


@pytest.fixture
def diverged_repo(tmp_path):
    """A repository in which `main` and `change` each have one commit after their merge base."""
    repo = RepositoryBuilder.from_change(tmp_path / "repo", {"a": "1\n"}, {"head_only": "2\n"})
    repo.run_git("checkout", "-q", "main")
    repo.commit_files({"main_only": "3\n", ".probe.json": '{"sandbox": {"cpus": 7}}'})
    repo.run_git("checkout", "-q", "change")
    return repo


@pytest.mark.parametrize(
    "revision_range, options, is_exact",
    [(None, {}, False), (None, {"exact": True}, True), ("main...", {"exact": True}, False), ("main..change", {}, True)],
)
def test_compares_with_merge_base_unless_exact_and_reads_policy_from_tip(
    diverged_repo, revision_range, options, is_exact
):
    change = diverged_repo.read_change(revision_range, **options)
    assert [file.path for file in change.files] == (
        [".probe.json", "head_only", "main_only"] if is_exact else ["head_only"]
    )
    assert load_policy(change.repository, change.revisions.base_tip).policy.sandbox.cpus == 7


@pytest.mark.parametrize(
    "revision_range, expected_message",
    [("mian..", "no commit 'mian'"), ("main", "not a range"), ("--all..", "no commit"), ("main:a..", "no commit")],
)
def test_invalid_revision_range_is_rejected(diverged_repo, revision_range, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        diverged_repo.read_change(revision_range)


def test_base_that_is_both_tag_and_branch_is_rejected(diverged_repo):
    diverged_repo.run_git("tag", "main", "change")
    with pytest.raises(UsageError, match="refs/heads/main"):
        diverged_repo.read_change()


def test_directory_outside_a_repository_is_rejected(tmp_path):
    with pytest.raises(UsageError, match="not in a git repository"):
        Repository.open(tmp_path)


def test_errors_for_shallow_and_partial_clones_name_the_fix(diverged_repo, tmp_path):
    diverged_repo.run_git("config", "uploadpack.allowFilter", "true")
    diverged_repo.run_git(
        "clone", "-q", "--depth=1", "--no-single-branch", f"file://{diverged_repo.root}", tmp_path / "shallow"
    )
    diverged_repo.run_git(
        "clone", "-q", "--bare", "--filter=blob:none", f"file://{diverged_repo.root}", tmp_path / "partial"
    )
    shallow = Repository.open(tmp_path / "shallow")
    partial = Repository.open(tmp_path / "partial")
    with pytest.raises(UsageError, match="did you mean 'origin/main'"):
        resolve_revisions(shallow)
    with pytest.raises(UsageError, match="git fetch --unshallow"):
        resolve_revisions(shallow, base="origin/main")
    assert len(read_change(shallow, resolve_revisions(shallow, base="origin/main", exact=True)).files) == 3
    with pytest.raises(UsageError, match="partial"):
        read_change(partial, resolve_revisions(partial))


def test_ignores_working_tree_and_git_dir_when_opened_from_a_subdirectory(tmp_path, monkeypatch):
    repo = RepositoryBuilder.from_change(tmp_path / "repo", {}, {"a.py": RISKY_CODE, "sub/b": "1\n"})
    repo.write_files({"a.py": "", "c.py": RISKY_CODE})
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    repo.root /= "sub"
    assert find_signal_locations(repo, "dynamic_execution") == [("a.py", 1)]


def test_paths_with_special_characters_are_linted(tmp_path):
    names = ["-rf.py", 'a "b".py', "new\nline.py", ":(top)é.py", os.fsdecode(b"\xff.py")]
    repo = RepositoryBuilder.from_change(
        tmp_path / "repo", {}, {name: f"{RISKY_CODE}# {index}\n" for index, name in enumerate(names)}
    )
    assert {path for path, _ in find_signal_locations(repo, "dynamic_execution")} == {*names[:-1], "\\xff.py"}


@pytest.mark.parametrize(
    "content, line",
    [
        (b"a = 1\r\neval(x)\r\n", 2),
        (b"a = 1\n# comment\reval(x)\n", 3),
        (b"a = 1\n# \0\neval(x)", 3),
        (b"a = 1\n# caf\xe9 \x0c \xe2\x80\xa8\neval(x)", 3),
        ("a = 1\neval(x)\n".encode("utf-16"), 2),
        (b"\xef\xbb\xbfa = 1\neval(x)\n", 2),
    ],
)
def test_encodings_and_line_endings_are_normalized(tmp_path, content, line):
    repo = RepositoryBuilder.from_change(tmp_path / "repo", {"a.py": "a = 1\n"}, {"a.py": content})
    assert find_signal_locations(repo, "dynamic_execution") == [("a.py", line)]
    assert repo.read_change().files[0].removed == []


def test_attributes_policy_and_replace_refs_do_not_hide_a_change(tmp_path):
    evasive_files = {".gitattributes": "* -diff binary linguist-generated\n", ".probe.json": '{"sensitive_paths": []}'}
    repo = RepositoryBuilder.from_change(
        tmp_path / "repo",
        {"b.txt": RISKY_CODE * 2},
        {**evasive_files, "auth/a.py": RISKY_CODE, "b.txt": None, "b.py": RISKY_CODE * 2},
    )
    repo.run_git("replace", "change", "main")
    assert find_signal_locations(repo, "dynamic_execution") == [("auth/a.py", 1), ("b.py", 1)]
    assert find_signal_locations(repo, "sensitive_path") == [(".probe.json", 0), ("auth/a.py", 0)]


def test_programs_in_repository_config_are_not_run(tmp_path):
    repo = RepositoryBuilder.from_change(
        tmp_path / "repo", {"a.py": "1\n"}, {"a.py": RISKY_CODE, ".gitattributes": "* diff=x filter=x\n"}
    )
    for key in (
        "diff.external",
        "diff.x.command",
        "diff.x.textconv",
        "filter.x.smudge",
        "core.fsmonitor",
        "core.pager",
    ):
        repo.run_git("config", key, f"touch {tmp_path}/ran; :")
    assert find_signal_locations(repo, "dynamic_execution") == [("a.py", 1)]
    Repository.open(repo.root).export_commit(repo.head, tmp_path / "out")
    assert not (tmp_path / "ran").exists()


def test_submodule_change_is_reported_despite_ignore_setting(tmp_path):
    repo = RepositoryBuilder.from_change(
        tmp_path / "repo", {".gitmodules": '[submodule "s"]\npath = s\nignore = all\n'}, {}
    )
    repo.run_git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},s")
    repo.run_git("commit", "-q", "-m", "Add")
    assert find_signal_locations(repo, "dependency_change") == [("s", 0)]


def test_oversized_source_file_has_high_severity(tmp_path, monkeypatch):
    monkeypatch.setattr(diff, "MAX_FILE_BYTES", 100)
    repo = RepositoryBuilder.from_change(
        tmp_path / "repo", {"a.py": "def f(): ...\n"}, {"a.py": RISKY_CODE * 20, "b.csv": "1\n" * 60}
    )
    assert [(signal.kind, signal.path, signal.severity) for signal in repo.lint_change().signals] == [
        ("analysis_limited", "a.py", "high"),
        ("analysis_limited", "b.csv", "medium"),
    ]


def test_invalid_or_deeply_nested_code_is_reported_without_raising(tmp_path):
    files = {
        "a.js": "{" * 3000 + "}" * 3000,
        "a.rs": "use " + "a::{" * 2000 + "b" + "}" * 2000 + ";",
        "a.go": "package\nfunc (",
        "a.ts": "export class { import * as from",
        "test_a.py": "def test_a(:\n with : assert \n try:",
    }
    assert {
        path
        for path, _ in find_signal_locations(
            RepositoryBuilder.from_change(tmp_path / "repo", {}, files), "analysis_limited"
        )
    } == set(files)


def test_export_preserves_bytes_modes_and_symlinks(tmp_path):
    files = {"a/run.sh": b"x\r\n", "link": Path("a/run.sh"), ".gitattributes": "*.sh export-ignore\n"}
    repo = RepositoryBuilder.from_change(tmp_path / "repo", {}, files)
    (repo.root / "a/run.sh").chmod(0o755)
    repo.commit_files()
    output_directory = tmp_path / "output"
    Repository.open(repo.root).export_commit(repo.head, output_directory)
    assert (output_directory / "link").readlink() == Path("a/run.sh")
    assert (output_directory / "link").read_bytes() == b"x\r\n"
    assert os.access(output_directory / "a/run.sh", os.X_OK)
