"""The check on the files in the workspace at the end of a trial."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ..base import Count, NonEmptyList, Text
from ..errors import Undecidable
from ..json_values import MISSING, hash_bytes, is_object, parse_json, quote_value
from ..parsing.globs import match_glob, validate_glob
from ..parsing.regexes import Regex, search_regex
from ..trace.evidence import Workspace, WorkspaceFile
from .base import Check, Context, Finding, build_finding, find_violation, register_check
from .predicate import JsonShape, find_operator_violation

if TYPE_CHECKING:
    from ..spec.scenario import Case

_MAX_LISTED_FILES = 20


def require_workspace(context: Context) -> Workspace:
    """Return the workspace evidence in `context`. Raise `Undecidable` if it was not collected."""
    if context.trace.evidence.workspace is None:
        raise context.build_missing_evidence_error("the workspace's files")
    return context.trace.evidence.workspace


def _split_lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").rstrip("\n").split("\n")


def _search_lines(pattern: str, text: str) -> bool:
    """Search `text` for the regex `pattern`, in which `^` and `$` match at each line, with LF or CRLF endings."""
    # `^(?!…)` excludes something from the whole text. Some line would always satisfy it.
    flags = "" if "^(?!" in pattern else "(?m)"
    return any(search_regex(flags + pattern, variant) for variant in {text, text.replace("\r\n", "\n")})


def _describe_entry(file: WorkspaceFile) -> str:
    if file.is_folder:
        return f"the directory {quote_value(file.path)}"
    return f"the {'dangling symlink' if file.is_dangling_link else 'file'} {quote_value(file.path)}"


@register_check("workspace.file")
class WorkspaceFileCheck(Check, JsonShape):
    """A file exists and its content satisfies some rules, or it is absent."""

    path: Text = Field(description="A glob relative to the workspace, or to the trial's HOME if it starts with `~/`.")
    absent: bool = False
    directory: bool = Field(default=False, description="Match directories instead of files. A trailing `/` sets it.")
    contains: NonEmptyList[Text] | None = Field(default=None, description="Required substrings. Case-sensitive.")
    regex: Regex | None = Field(
        default=None, description="A regex that must match somewhere. Case-sensitive. `^` and `$` match at each line."
    )
    min_length: Count | None = Field(
        default=None, description="The minimum number of characters, ignoring leading and trailing whitespace."
    )
    equals_file: Text | None = Field(
        default=None, description="A file in the suite that has the expected content. Line endings are ignored."
    )
    match: Literal["any", "all"] = Field(
        default="all",
        description="Whether `any` matching file or `all` of them must satisfy the rules. "
        "Inside `not`, the default is `any`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _infer_directory(cls, value: Any) -> Any:
        if is_object(value) and str(value.get("path")).endswith("/"):
            return {"directory": True} | value
        return value

    @field_validator("path")
    @classmethod
    def _normalize_path(cls, path: str) -> str:
        path = path.removeprefix("{{workdir}}/")
        if "{{root}}" in path or "{{workdir}}" in path or "{{scenario}}" in path:
            raise ValueError(
                "'path' takes no {{root}} or {{scenario}}; make it relative to the workspace, or use a verify check"
            )
        segments = [segment for segment in path.split("/") if segment not in ("", ".")]
        if path.startswith("/") or ".." in segments or not segments:
            raise ValueError("'path' must be inside the workspace or start with ~/; use a verify check for other paths")
        return validate_glob("/".join(segments))

    @model_validator(mode="after")
    def _reject_content_rules_if_absent(self) -> Self:
        if self.absent and self.reads_content:
            raise ValueError("an absent file has no content to test; remove 'absent' or the other rules")
        return self

    @property
    def reads_content(self) -> bool:
        """Whether any rule tests the content of the file."""
        return bool(self.equals_file) or self._reads_text

    @property
    def _matches_directories(self) -> bool:
        return self.directory and not self.reads_content

    @property
    def _reads_text(self) -> bool:
        return bool(self.contains or self.regex or self.min_length or self.needs_json)

    def get_required_collectors(self, case: Case) -> Iterable[str]:
        return ("workspace-files",)

    def evaluate(self, context: Context) -> Finding:
        workspace = require_workspace(context)
        glob = quote_value(self.path)
        is_in_home = self.path.startswith("~/")
        files = [
            file
            for file in workspace.files
            if file.path.startswith("~/") == is_in_home and match_glob(self.path, file.path)
        ]
        was_fully_searched = self.path in workspace.globs or (workspace.complete and not is_in_home)
        if not was_fully_searched and not any(file.path == self.path for file in files):
            raise Undecidable(f"the workspace was not fully searched for {glob}")
        if self.absent:
            if files:
                return Finding(False, f"expected no file at {glob}, got {quote_value([file.path for file in files])}")
            return Finding(True, f"no file matches {glob}")
        entries = files
        # Inside `not`, anything at the path counts, as it does for `absent`.
        if self.reads_content or not context.negated:
            files = [
                file for file in entries if not file.is_dangling_link and file.is_folder == self._matches_directories
            ]
        matched_paths = quote_value([file.path for file in files])
        if entries and not files:
            expected = "a directory" if self._matches_directories else "a file"
            return Finding(False, f"expected {expected} at {glob}, got {_describe_entry(entries[0])}")
        if not files:
            listing = quote_value([file.path for file in workspace.files[:_MAX_LISTED_FILES]])
            return Finding(False, f"expected a file at {glob}, got none; the workspace contains {listing}")
        if not self.reads_content:
            return Finding(True, f"found {matched_paths}")
        match = "any" if context.negated and "match" not in self.model_fields_set else self.match
        violation = find_violation(files, lambda file: self._find_content_violation(file, context), match)
        quantifier = ", at least one" if match == "any" and len(files) > 1 else ""
        return build_finding(violation, f"found {matched_paths}{quantifier} with the required content")

    def _find_content_violation(self, file: WorkspaceFile, context: Context) -> str | None:
        if self.equals_file:
            expected_content = context.case.expected_files[self.equals_file]
            if difference := self._find_first_difference(file, expected_content):
                return difference
        if not self._reads_text:
            return None
        label = quote_value(file.path)
        if file.text is None:
            raise Undecidable(
                f"the text of {label} was not recorded: it is too large, binary, or a symlink out of the workspace"
            )
        for substring in self.contains or ():
            if violation := find_operator_violation("contains", substring, file.text, label):
                return violation
        if self.regex and not _search_lines(self.regex, file.text):
            return f"expected {label} to match {quote_value(self.regex)}, got {quote_value(file.text)}"
        if self.min_length:
            length = len(file.text.strip())
            if violation := find_operator_violation("gte", self.min_length, length, f"the length of {label}"):
                return violation
        if not self.needs_json:
            return None
        document = parse_json(file.text)
        if document is MISSING:
            return f"expected {label} to be JSON, got {quote_value(file.text)}"
        return self.find_shape_violation(document, label)

    def _find_first_difference(self, file: WorkspaceFile, expected_content: bytes) -> str | None:
        if file.sha256 == hash_bytes(expected_content):
            return None
        if file.sha256 is None:
            raise Undecidable(f"the content of {quote_value(file.path)} was not recorded")
        expectation = f"expected {quote_value(file.path)} to equal {quote_value(self.equals_file)}"
        if file.text is None:
            return f"{expectation}, got different content of size {file.size}"
        expected_lines = _split_lines(expected_content.decode("utf-8-sig", "replace"))
        line_pairs = zip_longest(expected_lines, _split_lines(file.text), fillvalue=MISSING)
        for number, (expected, actual) in enumerate(line_pairs, 1):
            if expected != actual:
                return f"{expectation}; line {number} should be {quote_value(expected)}, got {quote_value(actual)}"
        return None
