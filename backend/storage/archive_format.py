"""The container format of an export file.

The file is gzip-compressed. Its first line gives the format version, and records of the form
`KIND LENGTH\\nPAYLOAD\\n` follow. The last record, `end`, contains the SHA-256 of all preceding payloads.
"""

import gzip
import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ...contract import UsageError

ARCHIVE_VERSION = 1
CORRUPT_ARCHIVE_MESSAGE = "the file is corrupt or truncated; export it again"
_FILE_HEADER = re.compile(rb"trace-evals export (\d+)\n")
_RECORD_HEADER = re.compile(rb"(run|grading|label|end) (\d{1,9})\n")
_MAX_HEADER_BYTES = 64
_GZIP_MAGIC = b"\x1f\x8b"


class ArchiveRecord(NamedTuple):
    """One record. `kind` is `run`, `grading` or `label`, and a run precedes its gradings and labels."""

    kind: bytes
    payload: bytes


def write_records(file: BinaryIO, records: Iterable[ArchiveRecord]) -> None:
    """Write a complete export file with `records` to `file`. The same records always produce the same bytes."""
    checksum = hashlib.sha256()
    with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as compressed:

        def write_record(kind: bytes, payload: bytes) -> None:
            compressed.writelines([b"%s %d\n" % (kind, len(payload)), payload, b"\n"])

        compressed.write(b"trace-evals export %d\n" % ARCHIVE_VERSION)
        for kind, payload in records:
            write_record(kind, payload)
            checksum.update(payload)
        write_record(b"end", checksum.hexdigest().encode())


def read_records(path: Path) -> Iterator[ArchiveRecord]:
    """Yield the records of the export file at `path`. The checksum is verified after the last record.

    Raises:
        UsageError: The file is not an export file, has a newer format, or is corrupt.
    """
    with path.open("rb") as raw_file:
        # Browsers and artifact stores sometimes decompress a download.
        file = gzip.GzipFile(fileobj=raw_file) if raw_file.peek(2).startswith(_GZIP_MAGIC) else raw_file
        _check_file_header(file.readline(_MAX_HEADER_BYTES))
        checksum = hashlib.sha256()
        while header := _RECORD_HEADER.fullmatch(file.readline(_MAX_HEADER_BYTES)):
            record = ArchiveRecord(kind=header[1], payload=file.read(int(header[2])))
            if file.read(1) != b"\n":
                break
            if record.kind == b"end":
                if record.payload == checksum.hexdigest().encode() and not file.read(1):
                    return
                break
            checksum.update(record.payload)
            yield record
    raise UsageError(CORRUPT_ARCHIVE_MESSAGE)


def _check_file_header(line: bytes) -> None:
    header = _FILE_HEADER.fullmatch(line)
    if not header:
        raise UsageError("it is not a file that 'evals export' wrote; for an agent's recording, use 'evals import'")
    version = int(header[1])
    if version > ARCHIVE_VERSION:
        raise UsageError(f"the file has format {version}, from a newer trace-evals; upgrade to read it")
