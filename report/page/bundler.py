"""Link the client's ES modules into one inline script, without Node.js.

The page is a single file whose content security policy allows one script, identified by its hash, so the browser cannot
load the modules itself. Each module becomes a function scope that is evaluated once, after its dependencies.

Only this subset of module syntax is supported, and any other `import` or `export` statement raises `BundleError`:

    import { first, second } from "./relative/path.js";
    export const name = ...
    export function name(...)          (also `async function` and `class`)

Top-level `await` is supported. Import cycles are not. Comments and indentation are removed, so a string literal must
not span lines.
"""

import json
import posixpath
import re
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from ...contract import EvalsError

_IMPORT = re.compile(
    r'^import (?P<bindings>\{\s*(?:\w+\s*(?:,\s*|(?=\})))*\}) from "(?P<path>\.\.?/[^"]+)";\n', re.MULTILINE
)
_EXPORT = re.compile(r"^export (?P<declaration>(?:const|class|(?:async )?function) (?P<name>\w+))", re.MULTILINE)
_MODULE_STATEMENT = re.compile(r"^(?:import|export)\b.*", re.MULTILINE)
_DOC_COMMENT = re.compile(r"^ */\*\*(?:(?!\*/).)*\*/\n", re.MULTILINE | re.DOTALL)
_LINE_PADDING = re.compile(r"^ *(?://.*\n|\n)|^ +|/\*\* @type \{.*?\} \*/ ", re.MULTILINE)


class BundleError(EvalsError):
    """A client module uses syntax that the bundler does not support."""


class _Module(NamedTuple):
    code: str
    dependencies: list[str]


def bundle_modules(entry_path: str, read_source: Callable[[str], str]) -> str:
    """Return the source of one module script that evaluates `entry_path` and everything that it imports.

    Args:
        entry_path: The entry module, relative to the client directory.
        read_source: Returns the source of the module at such a path.

    Raises:
        BundleError: If a module uses unsupported syntax or the imports form a cycle.
    """
    modules: dict[str, _Module] = {}
    pending = [entry_path]
    while pending:
        path = pending.pop()
        if path not in modules:
            modules[path] = _transform_module(path, read_source(path))
            pending += modules[path].dependencies

    graph = {path: module.dependencies for path, module in modules.items()}
    try:
        evaluation_order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise BundleError(f"import cycle between client modules: {', '.join(error.args[1])}") from None
    return "const $modules = {};\n" + "".join(modules[path].code for path in evaluation_order)


def _transform_module(path: str, source: str) -> _Module:
    """Wrap `source` in a function that reads its imports from `$modules` and returns its exports."""
    dependencies: list[str] = []

    def replace_import(statement: re.Match[str]) -> str:
        dependency = posixpath.normpath(posixpath.join(posixpath.dirname(path), statement["path"]))
        dependencies.append(dependency)
        return f"const {statement['bindings']} = $modules[{json.dumps(dependency)}];\n"

    body = _IMPORT.sub(replace_import, _DOC_COMMENT.sub("", source))
    exports = ", ".join(statement["name"] for statement in _EXPORT.finditer(body))
    body = _EXPORT.sub(r"\g<declaration>", body)
    if unsupported := _MODULE_STATEMENT.search(body):
        raise BundleError(f"{path}: unsupported statement {unsupported[0]!r}; use named imports and exported constants")
    body = _LINE_PADDING.sub("", body)
    code = f"$modules[{json.dumps(path)}] = await (async () => {{\n{body}\nreturn {{ {exports} }};\n}})();\n"
    return _Module(code, dependencies)
