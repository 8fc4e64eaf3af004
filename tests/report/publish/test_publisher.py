"""Publishing a report's page to directories, fsspec file systems and Apify."""

import gzip
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from support.builders.saved_runs import build_trial, save_run

from trace_evals.contract import Selection, UsageError
from trace_evals.report.publish.targets import open_target
from trace_evals.tools.api import report, reports

STORE_ID = "WkzbQMuFYuamGv3YF"
TOKEN = "made-up-token"


@pytest.fixture(autouse=True)
def fake_page(monkeypatch):
    """Replace the HTML page with a line that identifies its run."""

    def render_page(report_data, _store, *, include_traces):
        return f"{report_data.summary.run.id} traces={include_traces}"

    monkeypatch.setattr(reports, "render_page", render_page)


def read_pages(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def test_full_run_writes_dated_copy_and_replaces_latest_page(project, tmp_path):
    for name, day in (("20260101-000000-aaa", 0), ("20260102-000000-bbb", 1)):
        save_run(project, build_trial("fail"), id=name, day=day)
        result = report(root=project.root, publish=str(tmp_path / "site/evals"))
    assert read_pages(tmp_path / "site/evals") == {
        "demo-2026-01-01-000000-aaa.html": "20260101-000000-aaa traces=False",
        "demo-2026-01-02-000000-bbb.html": "20260102-000000-bbb traces=False",
        "demo-latest.html": "20260102-000000-bbb traces=False",
    }
    assert result.exit_code == 0
    assert result.path.read_text() == "20260102-000000-bbb traces=True"


@pytest.mark.parametrize(
    ("run_fields", "expected_reason"),
    [
        ({"rehearsal": True}, "this run is a rehearsal"),
        ({"imported": True}, "this run is imported"),
        ({"selection": Selection(tags=("a",))}, "this run is filtered"),
        ({"scenarios": ["s1", "s2"]}, "this run is unfinished"),
        ({"day": -1}, "run full is newer"),
    ],
)
def test_ineligible_run_keeps_latest_page(project, tmp_path, run_fields, expected_reason):
    save_run(project, id="full")
    report(root=project.root, publish=f"file://{tmp_path}/site")
    save_run(project, id="ineligible", **{"day": 1} | run_fields)
    result = report("ineligible", root=project.root, publish=f"file://{tmp_path}/site")
    assert result.publication.latest_kept == expected_reason
    assert len(read_pages(tmp_path / "site")) == 3
    assert read_pages(tmp_path / "site")["demo-latest.html"].startswith("full")


def test_each_series_has_own_latest_page_inside_directory(project, tmp_path):
    for number, series in enumerate(["main", "fix/a", "fix-a", "../up"]):
        save_run(project, id=f"r{number}", day=number, series=series)
        report(root=project.root, publish=str(tmp_path / "site"))
    latest = {name: text[:2] for name, text in read_pages(tmp_path / "site").items() if "latest" in name}
    assert len(latest) == 4
    assert (latest["demo-latest.html"], latest["demo-latest-fix-a.html"]) == ("r0", "r2")


def test_page_is_published_to_fsspec_url(project, tmp_path):
    save_run(project)
    url = f"memory://{tmp_path.name}/evals"
    result = report(root=project.root, publish=url + "/", traces=True)
    assert result.publication.locations == [f"{url}/demo-2026-01-01-r1.html", f"{url}/demo-latest.html"]
    assert fsspec.filesystem("memory").cat_file(result.publication.locations[1]) == b"r1 traces=True"


@pytest.mark.parametrize(
    ("scheme", "keyword", "cache_options"),
    [
        ("s3", "ContentType", {"CacheControl": "no-cache"}),
        ("gs", "content_type", {"fixed_key_metadata": {"cache_control": "no-cache"}}),
    ],
)
def test_object_store_receives_content_type_and_cache_control(project, monkeypatch, scheme, keyword, cache_options):
    write_options = []

    class FakeBucket(MemoryFileSystem):
        def pipe_file(self, path, value, **options):
            write_options.append(options)

    monkeypatch.setattr(fsspec, "url_to_fs", lambda url: (FakeBucket(), "bucket"))
    save_run(project)
    report(root=project.root, publish=f"{scheme}://bucket")
    assert write_options == [{keyword: "text/html; charset=utf-8"} | cache_options] * 2


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("s3://bucket", r"needs s3fs.*pip install .*\[s3\]"),
        ("gs://bucket", r"needs gcsfs.*pip install .*\[gcs\]"),
        ("https://me:secret@127.0.0.1/a", "--publish https://127.0.0.1/a: nothing can be written"),
        ("nowhere://a", "nothing can be written to nowhere://"),
        ("", "names no destination"),
        ("apify://", "names no destination"),
        ("apify://My Store", "give a store's id"),
        ("apify://reports", "export APIFY_TOKEN"),
        (__file__, "it is a file"),
    ],
)
def test_invalid_address_is_rejected_before_writing(project, monkeypatch, address, message):
    for package in ("s3fs", "gcsfs"):
        monkeypatch.setitem(sys.modules, package, None)
    save_run(project)
    with pytest.raises(UsageError, match=message):
        report(root=project.root, publish=address)
    assert not (project.root / ".evals/reports").exists()


def test_unwritable_directory_exits_4(project):
    save_run(project)
    result = report(root=project.root, publish=str(project.write_file("file", "") / "site"))
    assert result.exit_code == 4
    assert "was not published" in result.undelivered[0]
    assert result.path.exists()


class _FakeApifyHandler(BaseHTTPRequestHandler):
    """A fake of Apify's key-value store API, with one store."""

    def serve_request(self):
        server = self.server
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        store, _, key = url.path.removeprefix("/v2/key-value-stores").strip("/").partition("/records/")
        times = dict.fromkeys(["createdAt", "modifiedAt", "accessedAt"], "2026-01-01T00:00:00Z")
        status = 200
        document = {"data": {"id": STORE_ID, "urlSigningSecretKey": "signing", **times}}
        if self.headers["authorization"] != f"Bearer {TOKEN}":
            status = 401
            document = {"error": {"type": "token-not-valid", "message": "Bad token"}}
        elif self.command == "POST":
            server.created.append(url.query)
        elif store != STORE_ID:
            status = 404
            document = {"error": {"type": "record-not-found", "message": "No such store"}}
        elif key and server.is_full:
            status = 413
            document = {"error": {"type": "too-large", "message": f"Too large for {TOKEN}"}}
        elif key and self.command == "GET":
            document = server.modify_page(server.records[key][1])
        elif key:
            body = gzip.decompress(body) if self.headers["content-encoding"] == "gzip" else body
            server.records[key] = (self.headers["content-type"], body)
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(document if isinstance(document, bytes) else json.dumps(document).encode())

    do_GET = do_POST = do_PUT = serve_request

    def log_message(self, *_):
        pass


@pytest.fixture
def apify(project, monkeypatch):
    save_run(project)
    with ThreadingHTTPServer(("127.0.0.1", 0), _FakeApifyHandler) as server:
        server.records = {}
        server.created = []
        server.modify_page = bytes
        server.is_full = False
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("APIFY_API_BASE_URL", server.url)
        monkeypatch.setenv("APIFY_TOKEN", TOKEN)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("store", "created"), [("reports", ["name=reports"]), (STORE_ID, [])])
def test_page_is_published_to_apify_store_by_name_or_id(project, apify, store, created):
    result = report(root=project.root, publish=f"apify://{store}")
    record = ("text/html; charset=utf-8", b"r1 traces=False")
    assert apify.records == {"demo-2026-01-01-r1.html": record, "demo-latest.html": record}
    assert apify.created == created
    link = result.publication.locations[1]
    assert link.startswith(f"{apify.url}/v2/key-value-stores/{STORE_ID}/records/demo-latest.html?signature=")
    assert TOKEN not in link


@pytest.mark.parametrize(
    ("served_page", "is_download"),
    [(b"<script src=banner.js></script><script>start( )</script>", False), (b"<script>start()</script>", True)],
)
def test_link_downloads_page_only_if_apify_changes_its_scripts(apify, served_page, is_download):
    apify.modify_page = lambda _: served_page
    link = open_target("apify://reports", os.environ).write_page("page.html", b"<script>start( )</script>")
    assert ("signature=" in link, link.endswith("&attachment=1")) == (True, is_download)


def test_unknown_store_or_rejected_token_raises_usage_error(project, apify, monkeypatch):
    with pytest.raises(UsageError, match="there is no such store"):
        report(root=project.root, publish="apify://" + STORE_ID[::-1])
    monkeypatch.setenv("APIFY_TOKEN", "another-token")
    with pytest.raises(UsageError, match="Apify rejected APIFY_TOKEN"):
        report(root=project.root, publish="apify://reports")


def test_rejected_record_exits_4_with_token_masked(project, apify):
    apify.is_full = True
    result = report(root=project.root, publish="apify://reports")
    assert result.exit_code == 4
    (message,) = result.undelivered
    assert message.startswith("demo-2026-01-01-r1.html was not published: apify://reports: ")
    assert message.endswith("Too large for [masked]")
    assert TOKEN not in message
