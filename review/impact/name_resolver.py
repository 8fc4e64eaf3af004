"""Decide whether a name in one file refers to a definition in another, by following imports and re-exports."""

import posixpath
from collections import defaultdict
from functools import cache

from ..syntax.modules import ModuleResolver, get_language_family, get_module_path
from ..syntax.outline import Import
from .source_index import SourceIndex

MAX_REEXPORT_DEPTH = 4


class NameResolver:
    """Resolves names among the files in `index`.

    In every method, `caller` is the file that uses a name, and `definition_path` is the file that defines it.
    """

    def __init__(self, index: SourceIndex) -> None:
        self._index = index
        self._modules = ModuleResolver(index.paths)
        # Memoized per instance. Decorating the methods would keep every instance alive.
        self.get_imports = cache(self._group_imports_by_local_name)
        self.is_class_visible = cache(self._is_class_visible)
        self._is_exported_by = cache(self._is_exported_by_module)

    def is_imported_from(self, caller: str, specifier: str, definition_path: str, name: str, depth: int = 0) -> bool:
        """Return whether the module that `caller` imports as `specifier` provides `name` from `definition_path`.

        `depth` is the number of re-exports followed so far.
        """
        modules = self._modules.resolve_import(caller, specifier)
        return any(self._is_exported_by(module, definition_path, name, depth) for module in modules)

    def is_in_scope(self, caller: str, definition_path: str, name: str) -> bool:
        """Return whether the bare `name` in `caller` refers to `definition_path` without being imported by name."""
        if caller == definition_path:
            return True
        if definition_path.endswith(".go") and get_module_path(caller) == get_module_path(definition_path):
            return True
        outline = self._index.get_outline(caller)
        imports = self.get_imports(caller)
        is_shadowed = name in imports or (outline and any(function.symbol == name for function in outline.functions))
        if is_shadowed:
            return False
        if posixpath.basename(definition_path) == "conftest.py":
            return caller.startswith(definition_path.removesuffix("conftest.py"))
        return any(self.is_imported_from(caller, item.module, definition_path, name) for item in imports.get("*", ()))

    def is_qualified_reference(self, caller: str, qualifier: str, definition_path: str, name: str) -> bool:
        """Return whether `qualifier.name` in `caller` refers to `name` in `definition_path`."""
        imports = self.get_imports(caller)
        first_component, _, remainder = qualifier.partition(".")
        specifiers = [item.module for item in imports.get(qualifier, ()) if not item.name]
        for item in imports.get(first_component, ()):
            if get_language_family(caller) in ("python", "rust"):
                specifiers.append(_join_specifier(_join_specifier(item.module, item.name), remainder))
            elif not remainder:
                specifiers.append(item.module)
        if caller.endswith(".rs") and not specifiers and qualifier.islower():
            # Rust can name a module without importing it.
            return caller == definition_path or self.is_imported_from(caller, qualifier, definition_path, name)
        return any(self.is_imported_from(caller, specifier, definition_path, name) for specifier in specifiers)

    def _group_imports_by_local_name(self, path: str) -> dict[str, list[Import]]:
        outline = self._index.get_outline(path)
        imports: defaultdict[str, list[Import]] = defaultdict(list)
        for item in outline.imports if outline else ():
            imports[item.local_name].append(item)
        return dict(imports)

    def _is_class_visible(self, caller: str, definition_path: str, class_name: str) -> bool:
        """Return whether `caller` has the class in scope, imports it, or imports from its module."""
        imports = self.get_imports(caller)
        if class_name in imports:
            specifiers = (item.module for item in imports[class_name])
            return any(
                self.is_imported_from(caller, specifier, definition_path, class_name) for specifier in specifiers
            )
        if self.is_in_scope(caller, definition_path, class_name):
            return True
        imported_modules = {
            module
            for items in imports.values()
            for item in items
            for specifier in (item.module, _join_specifier(item.module, item.name))
            for module in self._modules.resolve_import(caller, specifier)
        }
        if get_module_path(definition_path) in imported_modules:
            return True
        return caller in self._index.find_paths_with_word(class_name) and any(
            self._is_exported_by(module, definition_path, class_name, 0) for module in imported_modules
        )

    def _is_exported_by_module(self, module: str, definition_path: str, name: str, depth: int) -> bool:
        """Return whether `module` defines, or re-exports, the `name` in `definition_path`."""
        if module == get_module_path(definition_path):
            return True
        if definition_path.endswith(".go") or depth == MAX_REEXPORT_DEPTH:
            return False
        return any(
            self.is_imported_from(path, item.module, definition_path, name, depth + 1)
            for path in self._modules.get_files(get_language_family(definition_path), module)
            for local_name in (name, "*")
            for item in self.get_imports(path).get(local_name, ())
        )


def _join_specifier(module: str, name: str) -> str:
    return f"{module}.{name}" if module and name and not module.endswith(".") else module + name
