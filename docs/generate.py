"""Generates the command and YAML references from the code: `python docs/generate.py [OUTPUT_DIRECTORY]`.

A test fails if the committed pages are stale.
"""

import inspect
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer.models import ArgumentInfo

from trace_evals.contract import CHECK_TYPES, Check, Profile, Scenario, ScenarioFile, as_text
from trace_evals.tools.cli.app import load_commands

type Model = type[BaseModel]


def find_models(annotation: Any) -> list[Model]:
    """Return the models that the type `annotation` refers to, except `Check`, which has its own section."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [] if annotation is Check else [annotation]
    return [model for argument in get_args(annotation) for model in find_models(argument)]


def find_nested_models(model: Model) -> list[Model]:
    return [nested for field in model.model_fields.values() for nested in find_models(field.annotation)]


def format_cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def format_default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return f"`{as_text(value)}`" if isinstance(value, str | int | float) and value != "" else ""


def format_docstring(documented: object) -> list[str]:
    return [format_cell(documented.__doc__), ""] if documented.__doc__ else []


def format_key_table(model: Model, excluded_fields: Collection[str] = ()) -> list[str]:
    rows = []
    for name, field in model.model_fields.items():
        if name not in excluded_fields:
            links = [
                f"See [{nested.__name__}](#{nested.__name__.lower()})." for nested in find_models(field.annotation)
            ]
            description = " ".join([field.description or "", *links])
            rows.append(f"| `{field.alias or name}` | {format_default(field)} | {format_cell(description)} |")
    return ["| Key | Default | Meaning |", "|---|---|---|", *rows, ""] if rows else []


def iter_model_sections(models: Iterable[Model], documented_models: set[Model]) -> Iterator[str]:
    """Yield a section for each of `models` and their nested models, and add them to `documented_models`."""
    for model in models:
        if model not in documented_models:
            documented_models.add(model)
            yield from (f"### {model.__name__}", "", *format_docstring(model), *format_key_table(model))
            yield from iter_model_sections(find_nested_models(model), documented_models)


def format_command_section(name: str, command: Callable[..., int]) -> list[str]:
    usage = f"evals {name}"
    rows = []
    hints = get_type_hints(command, include_extras=True)
    for parameter_name, parameter in inspect.signature(command).parameters.items():
        info = get_args(hints[parameter_name])[1]
        if info.hidden or parameter_name in ("root", "as_json"):
            continue
        if isinstance(info, ArgumentInfo):
            usage += f" {info.metavar}"
            syntax = info.metavar
        else:
            # Inside `Annotated`, Typer stores an option's first flag as its `default`.
            flags = [flag for flag in (info.default, *(info.param_decls or ())) if isinstance(flag, str)]
            syntax = ", ".join(flags) or f"--{parameter_name.replace('_', '-')}"
            if info.metavar:
                syntax += f" {info.metavar}"
        description = info.help or ""
        if type(parameter.default) in (str, int) and "Default" not in description:
            description += f" Default: {parameter.default}."
        rows.append(f"| `{format_cell(syntax)}` | {format_cell(description)} |")
    table = ["| Option | Meaning |", "|---|---|", *rows, ""] if rows else []
    return [f"## `{usage}`", "", *format_docstring(command), *table]


def render_commands_page() -> str:
    lines = [
        "# Commands",
        "",
        "`make docs` generates this page from the code.",
        "",
        "| Shared option | Commands | Meaning |",
        "|---|---|---|",
        "| `--json` | All except `schema` | Print one JSON document on stdout. |",
        "| `--root DIR` | All except `schema` and `change` | The directory that contains `profiles/`. |",
        "| `--debug` | All | Log debug messages to stderr, with secrets redacted. `EVALS_DEBUG=1` does the same. |",
        "",
    ]
    for name, command in load_commands().items():
        lines += format_command_section(name, command)
    return "\n".join(lines)


def render_yaml_keys_page() -> str:
    documented_models: set[Model] = set()
    lines = [
        "# YAML keys",
        "",
        "`make docs` generates this page from the code. `evals schema` prints it as JSON Schema.",
        "",
    ]
    lines += ["## Profiles", "", *iter_model_sections([Profile], documented_models)]
    lines += ["## Scenarios", "", *iter_model_sections([ScenarioFile, Scenario], documented_models)]
    lines += ["## Checks", "", "Every check has these keys.", "", *format_key_table(Check)]
    names_by_check: dict[Model, list[str]] = {}
    for name, check in CHECK_TYPES.items():
        if check.__module__.startswith("trace_evals."):
            names_by_check.setdefault(check, []).append(f"`{name}`")
    for check, names in names_by_check.items():
        lines += [f"### {', '.join(names)}", "", *format_docstring(check), *format_key_table(check, Check.model_fields)]
    nested_models = [model for check in names_by_check for model in find_nested_models(check)]
    lines += ["## Parts of checks", "", *iter_model_sections(nested_models, documented_models)]
    return "\n".join(lines)


def main() -> None:
    output_directory = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("reference")
    (output_directory / "commands.md").write_text(render_commands_page())
    (output_directory / "yaml-keys.md").write_text(render_yaml_keys_page())


if __name__ == "__main__":
    main()
