"""`evals view`."""

import sys
import threading
from typing import Annotated
lazy import webbrowser

from typer import Option

from ... import api
from ...terminal import print_json, print_stderr, print_text
from ..options import AsJson, Root, RunName


def view_runs(
    run: RunName = "latest",
    suite: Annotated[
        str | None, Option(metavar="NAME", description="The suite. Default: that of the newest run.")
    ] = None,
    port: Annotated[int, Option(metavar="N", description="The port on 127.0.0.1. Default: any free one.")] = 0,
    browser: Annotated[bool, Option("--browser/--no-browser", description="Open the URL in a browser.")] = True,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Browse, follow, compare and label the stored runs in a browser, until Ctrl-C."""
    with api.open_viewer(run, suite=suite, port=port, root=root) as url:
        try:
            if as_json:
                print_json({"url": url})
            else:
                print_text(url, use_stderr=False)
            sys.stdout.flush()
            print_stderr("Press Ctrl-C to stop the viewer.")
            if browser:
                webbrowser.open(url)
            threading.Event().wait()
        except KeyboardInterrupt:
            pass
    return 0
