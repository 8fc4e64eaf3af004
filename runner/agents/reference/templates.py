"""The Jinja templates in a scenario's solution."""

from functools import cache
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from ....contract import is_object


class _JsonEnvironment(SandboxedEnvironment):
    """Resolves `value.name` to a key before an attribute, so that `result.items` is data and not the dict method."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        if is_object(obj) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


_ENVIRONMENT = _JsonEnvironment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)


@cache
def _compile_template(source: str) -> jinja2.Template:
    return _ENVIRONMENT.from_string(source)


def render_template(source: str, variables: dict[str, Any]) -> str:
    """Render the template `source` with `variables`. An undefined variable raises `jinja2.UndefinedError`."""
    return _compile_template(source).render(variables)


def evaluate_expression(expression: str, variables: dict[str, Any]) -> Any:
    """Evaluate `expression` with `variables`. An undefined result raises `jinja2.UndefinedError`."""
    value: Any = _ENVIRONMENT.compile_expression(expression, undefined_to_none=False)(**variables)
    # Converting a StrictUndefined to a string raises the error that names the missing variable.
    return str(value) if isinstance(value, jinja2.Undefined) else value


def find_syntax_error(source: str) -> str | None:
    """Return the syntax error in the template `source`, or None if it is valid."""
    try:
        _compile_template(source)
    except jinja2.TemplateSyntaxError as error:
        return error.message
    return None
