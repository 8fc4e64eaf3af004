"""Publishing to a local directory or an fsspec file system, and selection of a target by its address."""

import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from ...backend.system.atomic import write_atomically
from ...backend.system.extras import build_missing_extra_error
from ...backend.system.paths import format_path
from ...contract import UsageError
from .base import HTML_CONTENT_TYPE, PublishError, PublishTarget
lazy from .apify import KeyValueStoreTarget

_ADDRESS_HINT = "give a directory, s3://bucket/path, gs://bucket/path or apify://store-name"


class _ObjectStore(NamedTuple):
    extra: str
    package: str
    write_options: dict[str, Any]
    """The keywords that set the page's cache control, and the content type without which browsers download it."""


# Without this, a public bucket may serve a replaced page for an hour.
_CACHE_CONTROL = "no-cache"
_S3 = _ObjectStore("s3", "s3fs", {"ContentType": HTML_CONTENT_TYPE, "CacheControl": _CACHE_CONTROL})
_GCS = _ObjectStore(
    "gcs", "gcsfs", {"content_type": HTML_CONTENT_TYPE, "fixed_key_metadata": {"cache_control": _CACHE_CONTROL}}
)
_OBJECT_STORE_BY_SCHEME = {"s3": _S3, "s3a": _S3, "gs": _GCS, "gcs": _GCS}


def open_target(address: str, environ: Mapping[str, str]) -> PublishTarget:
    """Return the target for an address, without writing anything.

    Args:
        address: The value of `--publish`: a directory or a URL.
        environ: The environment variables, which hold the Apify settings.

    Raises:
        UsageError: The address or its settings are invalid.
    """
    scheme, separator, location = address.partition("://")
    if not address.strip() or (separator and not location.strip("/")):
        raise UsageError(f"--publish '{address}' names no destination; {_ADDRESS_HINT}")
    if not separator:
        return _DirectoryTarget(Path(address).expanduser())
    if scheme == "file":
        path = urlsplit(address).path if location.startswith("localhost/") else location
        return _DirectoryTarget(Path(unquote(path)))
    if scheme == "apify":
        return KeyValueStoreTarget(location.rstrip("/"), environ)
    return _FsspecTarget(address, scheme)


class _DirectoryTarget:
    """A local directory, which is created if necessary."""

    def __init__(self, directory: Path) -> None:
        if directory.exists() and not directory.is_dir():
            raise UsageError(f"--publish {format_path(directory)}: it is a file; {_ADDRESS_HINT}")
        self._directory = directory

    def write_page(self, name: str, page: bytes) -> str:
        path = self._directory / name
        try:
            with write_atomically(path) as file:
                file.write(page)
        except OSError as error:
            raise PublishError(f"{format_path(self._directory)}: {error.strerror}") from None
        return format_path(path)


class _FsspecTarget:
    """Any file system that fsspec can write to. Each backend has its own exception types, so all are caught."""

    def __init__(self, url: str, scheme: str) -> None:
        self._display_url = re.sub(r"(?<=://)[^/]*@", "", url).rstrip("/")  # Without credentials.
        self._object_store = _OBJECT_STORE_BY_SCHEME.get(scheme)
        fsspec: Any = import_module("fsspec")  # It has no type stubs.
        option = f"--publish {self._display_url}"
        if scheme in ("http", "https") or scheme not in {*fsspec.available_protocols(), *fsspec.registry}:
            raise UsageError(f"{option}: nothing can be written to {scheme}://; {_ADDRESS_HINT}")
        try:
            self._file_system, self._directory = fsspec.url_to_fs(url)
        except ImportError as error:
            if store := self._object_store:
                raise build_missing_extra_error(store.extra, store.package, f"publishing to {scheme}://") from None
            raise UsageError(f"{option}: {error}") from None
        except Exception as error:
            raise UsageError(f"{option}: it cannot be opened ({error})") from None

    def write_page(self, name: str, page: bytes) -> str:
        path = f"{self._directory.rstrip('/')}/{name}"
        try:
            if self._object_store:
                # An object store has no directories, and `makedirs` would create a bucket with a mistyped name.
                self._file_system.pipe_file(path, page, **self._object_store.write_options)
            else:
                self._file_system.makedirs(self._directory, exist_ok=True)
                self._file_system.pipe_file(path, page)
        except Exception as error:
            raise PublishError(f"{self._display_url}: {str(error) or type(error).__name__}") from None
        return f"{self._display_url}/{name}"
