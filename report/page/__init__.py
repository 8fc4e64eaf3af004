"""The report as one self-contained HTML file: Jinja templates, embedded data and a browser client."""

lazy from .render import render_page

__all__ = ["render_page"]
