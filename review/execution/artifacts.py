"""The files that a report cites. Each is redacted before it is hashed."""

from ...backend.redaction import Redactor
from ...contract import hash_bytes
from ...contract.formatting import format_excerpt
from ..lint.secrets import redact_lines
from ..models.command_results import Artifact
from ..models.documents import ARTIFACTS_DIRECTORY


class ArtifactStore:
    """Collects artifacts in memory until the report is written, and redacts text with `redactor`.

    Attributes:
        files: The content of each artifact, by its path in the output directory.
    """

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self.files: dict[str, bytes] = {}

    def redact_text(self, text: str) -> str:
        """Redact the known secrets in `text`."""
        return self._redactor.redact_text(text)

    def redact_log(self, text: str) -> str:
        """Redact the command output `text`, also by the linter's secret patterns.

        A command can print any file of the checkout, including secrets that are not part of the change.
        """
        redacted_text = "\n".join(redact_lines("", text, self._redactor))
        return redacted_text + "\n" if text.endswith("\n") else redacted_text

    def redact_excerpt(self, text: str) -> str:
        """Return a one-line excerpt of `text`. It is redacted first, because a truncated secret would not match."""
        return format_excerpt(self.redact_log(text))

    def add_artifact(self, name: str, text: str) -> Artifact:
        """Store the redacted `text` under the file name `name`, and return a reference to it."""
        path = f"{ARTIFACTS_DIRECTORY}/{name}"
        self.files[path] = self.redact_text(text).encode(errors="replace")
        return self._build_reference(path)

    def list_artifacts(self) -> list[Artifact]:
        """Return a reference to each artifact, sorted by path."""
        return [self._build_reference(path) for path in sorted(self.files)]

    def _build_reference(self, path: str) -> Artifact:
        content = self.files[path]
        return Artifact(path=path, sha256=hash_bytes(content), bytes=len(content))
