"""Load the page's Jinja template, with the client's script and styles inlined under a content security policy."""

import hashlib
import re
from base64 import b64encode
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from ...contract.formatting import escape_unprintable, format_count, format_percent
from ...contract.results.summary_text import list_caveats
from .bundler import bundle_modules
from .formatting import (
    build_rate_view,
    format_optional_cost,
    format_timestamp,
    truncate_field,
)

_STYLESHEETS = ("base", "views", "trial")
_CSS_PADDING = re.compile(r"/\*.*?\*/|\n\s*| (?=[{}])|(?<=[{:;]) ")
_TEMPLATE_FUNCTIONS: dict[str, Any] = {
    "build_rate_view": build_rate_view,
    "format_cost": format_optional_cost,
    "format_count": format_count,
    "format_percent": format_percent,
    "format_timestamp": format_timestamp,
    "list_caveats": list_caveats,
    "truncate_field": truncate_field,
}


@cache
def load_page_template(*, is_served: bool) -> jinja2.Template:
    """Compile the page's template. Every string that it outputs is HTML-escaped and free of control characters.

    If `is_served`, the client has the views of `evals view`, and may send requests to its own origin.
    """
    script = bundle_modules("viewer/main.js" if is_served else "main.js", lambda path: _read_asset(f"client/{path}"))
    style = _CSS_PADDING.sub("", "".join(_read_asset(f"client/styles/{name}.css") for name in _STYLESHEETS))
    content_security_policy = (
        f"default-src 'none'; script-src {_format_hash_source(script)}; style-src {_format_hash_source(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    if is_served:
        content_security_policy += "; connect-src 'self'"
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: _read_asset(f"templates/{name}.html.j2")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_escape_output,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    assets = {"script": Markup(script), "style": Markup(style), "content_security_policy": content_security_policy}
    return environment.get_template("page", globals=_TEMPLATE_FUNCTIONS | assets | {"is_served": is_served})


def _read_asset(path: str) -> str:
    return files().joinpath(path).read_text(encoding="utf-8")


def _format_hash_source(content: str) -> str:
    """Return the content security policy source that allows an inline element with exactly this `content`."""
    return f"'sha256-{b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def _escape_output(value: object) -> object:
    # `Markup` is a subclass of `str`, and must stay unchanged.
    return escape_unprintable(value) if type(value) is str else value
