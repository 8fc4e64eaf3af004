"""An inverted word index over the source files of one commit. A file is parsed only when a query needs it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import orjson

from ..syntax.outline import Export, Function, Import, Outline, Reference
from ..syntax.parser import MAX_PARSED_BYTES, get_dialect_name, parse_source
from ..vcs.diff import decode_text
from ..vcs.file_types import get_language
from ..vcs.git import Repository, compute_blob_id
from .cache import IndexCache

_VENDORED_PATH = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|site-packages)/|\.min\.js$")
_BLANK_NON_WORD_TABLE = bytes(
    byte if chr(byte).isalnum() or byte in b"_$" or byte > 127 else ord(" ") for byte in range(256)
)
_UNPARSED_OUTLINE = Outline(functions=[], exports=[], imports=[], references=[], error_line=1, default_export="")


class SourceIndex:
    """The words and outlines of the source files in a commit, excluding vendored code.

    Args:
        repository: The repository that contains `commit`.
        commit: The id of the commit to index.
        cache_directory: The location of the persistent cache. It is ignored if it is inside the repository, where a
            commit could supply its own entries.

    Attributes:
        paths: The indexed files.
        skipped_paths: The files that are too large to index.
    """

    def __init__(self, repository: Repository, commit: str, cache_directory: Path) -> None:
        self._repository = repository
        is_inside_repository = cache_directory.resolve().is_relative_to(repository.root)
        self._cache = IndexCache(None if is_inside_repository else cache_directory)
        self._blob_ids = {
            path: entry.blob_id
            for path, entry in repository.read_tree(commit).items()
            if entry.is_file and get_language(path) and not _VENDORED_PATH.search(path)
        }
        self._outlines: dict[str, Outline] = {}
        self._paths_by_word: defaultdict[bytes, list[str]] = defaultdict(list)
        words_by_path = self._load_derived_data("words", self._blob_ids, _serialize_words)
        for path, words in words_by_path.items():
            for word in words.split():
                self._paths_by_word[word].append(path)
        self.paths = words_by_path.keys()
        self.skipped_paths = sorted(self._blob_ids.keys() - words_by_path.keys())

    def find_paths_with_word(self, word: str) -> list[str]:
        """Return the files that contain `word`, ignoring the `#` of a private JavaScript name."""
        return self._paths_by_word.get(word.lstrip("#").encode(), [])

    def load_outlines(self, paths: Iterable[str]) -> None:
        """Load the outlines of `paths` in one batch, which is much faster than loading each on demand."""
        missing_paths = {path for path in paths if path not in self._outlines and path in self.paths}
        for path, data in self._load_derived_data("outline", missing_paths, _serialize_outline).items():
            self._outlines[path] = _deserialize_outline(data)

    def get_outline(self, path: str) -> Outline | None:
        """Return the outline of `path`, loading it if necessary, or None if the file is not indexed."""
        if path not in self._outlines:
            self.load_outlines([path])
        return self._outlines.get(path)

    def _load_derived_data(
        self, kind: str, paths: Iterable[str], compute_value: Callable[[str, str], bytes]
    ) -> dict[str, bytes]:
        """Return `compute_value(path, text)` by path, cached under `kind`. Files that are too large are omitted."""
        keys = {path: f"{kind}:{get_dialect_name(path)}:{self._blob_ids[path]}" for path in paths}
        values = self._cache.read_entries(list(keys.values()))
        uncached_paths = {key: path for path, key in keys.items() if key not in values}.values()
        sizes = self._repository.read_blob_sizes(self._blob_ids[path] for path in uncached_paths)
        readable_paths = [path for path in uncached_paths if sizes[self._blob_ids[path]] <= MAX_PARSED_BYTES]
        blob_ids = [self._blob_ids[path] for path in readable_paths]

        new_entries: dict[str, bytes] = {}
        contents = self._repository.stream_blobs(blob_ids)
        for path, blob_id, content in zip(readable_paths, blob_ids, contents, strict=True):
            key = keys[path]
            values[key] = compute_value(path, decode_text(path, content) or "")
            # Git does not verify an object against its id on read, and all repositories share this cache.
            if compute_blob_id(content, reference_id=blob_id) == blob_id:
                new_entries[key] = values[key]
        self._cache.write_entries(new_entries)
        return {path: values[key] for path, key in keys.items() if key in values}


def _serialize_words(_path: str, text: str) -> bytes:
    return b" ".join(set(text.encode().translate(_BLANK_NON_WORD_TABLE).split()))


def _serialize_outline(path: str, text: str) -> bytes:
    source = parse_source(path, text)
    return orjson.dumps(source.outline if source else _UNPARSED_OUTLINE, default=list)


def _deserialize_outline(data: bytes) -> Outline:
    functions, exports, imports, references, error_line, default_export = orjson.loads(data)
    return Outline(
        functions=[Function._make([*row[:-1], list(map(Reference._make, row[-1]))]) for row in functions],
        exports=list(map(Export._make, exports)),
        imports=list(map(Import._make, imports)),
        references=list(map(Reference._make, references)),
        error_line=error_line,
        default_export=default_export,
    )
