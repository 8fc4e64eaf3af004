"""A language-independent summary of what a source file defines and references."""

from typing import NamedTuple


class Reference(NamedTuple):
    """A call of `name`, or its use as a value. `qualifier` is the expression before the dot, or "" for a bare name."""

    name: str
    qualifier: str
    line: int


class Function(NamedTuple):
    """A function, a method or a test. A nested function is part of the function that contains it."""

    name: str
    """For a JavaScript test, its title."""
    owner: str
    """The class or receiver type, or "". For a test, the enclosing classes, modules or `describe` titles."""
    line: int
    end_line: int
    signature: str
    is_test: bool
    references: list[Reference]

    @property
    def symbol(self) -> str:
        """The name, qualified with the owner."""
        return f"{self.owner}.{self.name}" if self.owner else self.name


class Export(NamedTuple):
    """A symbol of the public API. `signature` is the part of its declaration that callers depend on."""

    symbol: str
    line: int
    signature: str


class Import(NamedTuple):
    """Binds `local_name` to `name` in `module`. `name` is "" for the module itself and "*" for a wildcard."""

    local_name: str
    module: str
    name: str


class Outline(NamedTuple):
    """The definitions and references of one file."""

    functions: list[Function]
    exports: list[Export]
    imports: list[Import]
    references: list[Reference]
    """The references outside any function."""
    error_line: int
    """The line of the first syntax error, or 0."""
    default_export: str
    """The name of a JavaScript module's default export, or ""."""
