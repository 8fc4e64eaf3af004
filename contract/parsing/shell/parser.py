"""Extracts the commands that a shell script executes, without running it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import NamedTuple

lazy import tree_sitter_bash
lazy from tree_sitter import Language, Node, Parser

from .models import Command, Reachability, Script, Word, get_program_name
from .quoting import STDIN_MARKER, normalize_script
from .words import SUBSTITUTION_TYPES, decode_word, get_text, split_word
from .wrappers import SHELLS, unwrap_command

_MAX_VISITED_NODES = 200_000
_MAX_UNROLLED_ITERATIONS = 100
_MAX_VARIABLE_LENGTH = 65_536
_MAX_LINE_BYTES = 2000
_BLOCK_TYPES = ("program", "compound_statement", "subshell", "do_group", *SUBSTITUTION_TYPES)
_CHAIN_TYPES = ("list", "pipeline", "redirected_statement")
_BUILTIN_TYPES = ("declaration_command", "unset_command", "test_command")
_DYNAMIC_TEXT = re.compile(r"[$*?\[{]")
_ERREXIT_OPTION = re.compile(r"([-+])[a-z]*e[a-z]*|errexit")


class _Stage(NamedTuple):
    """One statement of a list or a pipeline."""

    operator: str
    """The operator before it, or "" for the first."""
    node: Node
    redirects: list[Node]


@dataclass(slots=True)
class _Scope:
    """The state of one shell process that is known without running it."""

    source: bytes
    variables: dict[str, str] = field(default_factory=dict[str, str])
    has_errexit: bool = False


@cache
def _load_language() -> Language:
    return Language(tree_sitter_bash.language())


def _parse_tree(source: bytes) -> Node:
    return Parser(_load_language()).parse(source).root_node


def _flatten_chain(node: Node) -> list[_Stage]:
    """Return the stages of `node` in source order, because the grammar groups operators and redirections wrongly."""
    stages: list[_Stage] = []
    operator = ""
    pending = [node]
    while pending:
        item = pending.pop()
        if item.type in _CHAIN_TYPES:
            pending += reversed(item.children)
        elif item.type == "file_redirect" and stages:
            stages[-1].redirects.append(item)
        elif item.is_named:
            stages.append(_Stage(operator, item, []))
        else:
            operator = item.type
    return stages


def _require_success(reachability: Reachability, programs: Sequence[str], *, is_implied: bool) -> Reachability:
    """Return `reachability` with `programs` as additional prerequisites."""
    prerequisites = tuple(dict.fromkeys((*reachability.prerequisites, *programs)))
    is_implied = is_implied and reachability.is_implied_by_success
    return replace(reachability, prerequisites=prerequisites, is_implied_by_success=is_implied)


def _enter_branch(reachability: Reachability) -> Reachability:
    return replace(reachability, is_in_branch=True, is_implied_by_success=False, sets_exit_code=False)


class _ScriptWalker:
    """Visits a script in order of execution, and collects its commands."""

    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.nested_scripts: list[str] = []
        self.has_syntax_error = False
        self._scope = _Scope(b"")
        self._script_depth = 0
        self._visit_count = 0
        self._functions: dict[str, tuple[Node, bytes]] = {}
        self._substitution_indexes: set[int] = set()
        self._written_files: dict[str, str] = {}

    def visit_script(self, script: str, reachability: Reachability) -> None:
        """Collect the commands of `script`, which is executed under the conditions in `reachability`."""
        if self._script_depth == 1:
            self.nested_scripts.append(script)
        outer_scope = self._scope
        self._scope = _Scope(normalize_script(script).encode(errors="replace") + b"\n")
        self._script_depth += 1
        root = _parse_tree(self._scope.source)
        self.has_syntax_error |= root.has_error
        self._visit_node(root, reachability)
        self._script_depth -= 1
        self._scope = outer_scope

    def _visit_node(self, node: Node, reachability: Reachability) -> None:
        self._visit_count += 1
        if self._visit_count > _MAX_VISITED_NODES:
            raise RecursionError
        match node.type:
            case "command":
                self._visit_command(_Stage("", node, []), reachability, None)
            case node_type if node_type in _CHAIN_TYPES:
                self._visit_chain(node, reachability)
            case node_type if node_type in _BLOCK_TYPES:
                self._visit_block(node.children, reachability)
            case "if_statement" | "elif_clause" | "while_statement":
                self._visit_conditional(node, reachability)
            case "for_statement" | "c_style_for_statement":
                self._visit_loop(node, reachability)
            case "case_item" | "else_clause":
                self._visit_block(node.children, _enter_branch(reachability))
            case "function_definition":
                name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
                if name and body:
                    self._functions[get_text(name)] = (body, self._scope.source)
            case _:
                self._visit_children(node, reachability)
                if node.type == "variable_assignment":
                    self._assign_variable(node)
                elif node.type in _BUILTIN_TYPES:
                    texts = (re.sub(r"\$\(.*\)", "$(...)", get_text(child)) for child in node.children)
                    words = tuple(Word(text, text) for text in texts)
                    self.commands.append(Command((words,), (), (), self._get_rest_of_line(node), reachability))

    def _visit_children(self, node: Node, reachability: Reachability) -> None:
        if node.named_child_count:
            reachability = replace(reachability, sets_exit_code=False)
            for child in node.named_children:
                self._visit_node(child, reachability)

    def _assign_variable(self, node: Node) -> None:
        name, value_node = node.child_by_field_name("name"), node.child_by_field_name("value")
        if name is None or (node.parent and node.parent.type == "command"):
            return
        value = decode_word(value_node, self._scope.variables).value if value_node else ""
        is_constant = "$" not in value and not value.startswith("(") and node.children[1].type == "="
        if is_constant and len(value) <= _MAX_VARIABLE_LENGTH:
            self._scope.variables[get_text(name)] = value
        else:
            self._scope.variables.pop(get_text(name), None)

    def _list_programs(self, start_index: int) -> list[str]:
        """Return the programs from `start_index` on, without those that only compute an argument."""
        indexes = range(start_index, len(self.commands))
        return [self.commands[index].program for index in indexes if index not in self._substitution_indexes]

    def _visit_block(self, nodes: Sequence[Node], reachability: Reachability) -> None:
        statements = [node for node in nodes if node.is_named]
        for statement in statements:
            is_background = statement.next_sibling is not None and statement.next_sibling.type == "&"
            stops_on_failure = self._scope.has_errexit and statement.type != "list" and not is_background
            is_last = statement is statements[-1] and not is_background
            sets_exit_code = reachability.sets_exit_code and (is_last or stops_on_failure)
            start_index = len(self.commands)
            self._visit_node(statement, replace(reachability, sets_exit_code=sets_exit_code))
            programs = self._list_programs(start_index)
            if statement.type == "command" and programs[-1:] in (["exit"], ["return"]):
                return
            if "exit" in programs or stops_on_failure:
                exits = [command.argvs[-1] for command in self.commands[start_index:] if command.program == "exit"]
                programs = [program for program in programs if program != "exit"]
                reachability = _require_success(reachability, programs, is_implied=["exit", "0"] not in exits)

    def _visit_chain(self, node: Node, reachability: Reachability) -> None:
        stages = _flatten_chain(node)
        last_or_index = max((index for index, stage in enumerate(stages) if stage.operator == "||"), default=-1)
        start_index = len(self.commands)
        current = reachability
        piped_text = None
        for index, stage in enumerate(stages):
            if stage.operator == "||":
                current = _enter_branch(reachability)
            elif stage.operator == "&&":
                is_implied = reachability.sets_exit_code and index > last_or_index
                current = _require_success(reachability, self._list_programs(start_index), is_implied=is_implied)
                start_index = start_index if index < last_or_index else len(self.commands)
                reachability = reachability if index < last_or_index else current
            is_piped = index + 1 < len(stages) and stages[index + 1].operator in ("|", "|&")
            sets_exit_code = current.sets_exit_code and index > last_or_index and not is_piped
            stage_reachability = replace(current, sets_exit_code=sets_exit_code)
            if stage.node.type == "command":
                output = self._visit_command(stage, stage_reachability, piped_text)
                piped_text = output if is_piped else None
            else:
                piped_text = None
                for child in (*stage.redirects, stage.node):
                    self._visit_node(child, stage_reachability)

    def _visit_conditional(self, node: Node, reachability: Reachability) -> None:
        children = node.children
        body_index = next((i for i, child in enumerate(children) if child.type in ("then", "do_group")), len(children))
        reachability = replace(reachability, sets_exit_code=False)
        if node.type == "elif_clause":
            reachability = _enter_branch(reachability)
        elif node.type == "while_statement":
            reachability = replace(reachability, may_repeat=True)
        start_index = len(self.commands)
        self._visit_block(children[:body_index], reachability)
        if any(child.type in ("negated_command", "until") for child in children[:body_index]):
            body_reachability = _enter_branch(reachability)
        else:
            body_reachability = _require_success(reachability, self._list_programs(start_index), is_implied=False)
        self._visit_block(children[body_index:], body_reachability)

    def _visit_loop(self, node: Node, reachability: Reachability) -> None:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if body is None:
            return
        variables = self._scope.variables
        value_nodes = node.children_by_field_name("value")
        reachability = replace(reachability, sets_exit_code=False)
        for value_node in value_nodes:
            self._visit_node(value_node, reachability)
        values = [word.value for value_node in value_nodes for word in split_word(value_node, variables)]
        name = get_text(variable) if variable else ""
        is_constant = 0 < len(values) <= _MAX_UNROLLED_ITERATIONS and not _DYNAMIC_TEXT.search("".join(values))
        if is_constant and not re.search(r"\b(?:break|continue)\b", get_text(body)):
            for value in values:
                variables[name] = value
                self._visit_node(body, reachability)
        else:
            variables.pop(name, None)
            self._visit_node(body, replace(reachability, may_repeat=True))

    def _get_rest_of_line(self, node: Node) -> str:
        rest = self._scope.source[node.end_byte : node.end_byte + _MAX_LINE_BYTES]
        return rest.partition(b"\n")[0].decode(errors="replace")

    def _visit_command(self, stage: _Stage, reachability: Reachability, stdin: str | None) -> str | None:
        """Collect a simple command that reads the text `stdin`. Return its output if that is a constant."""
        variables = self._scope.variables
        words: list[Word] = []
        assignments: list[str] = []
        redirections: list[str] = []
        output_path = None
        children = [*stage.node.children, *stage.redirects]
        start_index = len(self.commands)
        for child in children:
            self._visit_node(child, replace(reachability, sets_exit_code=False))
            if child.type == "variable_assignment":
                assignments.append(get_text(child).partition("$(")[0])
            elif child.type != "file_redirect":
                words += split_word(child, variables)
            elif targets := child.children_by_field_name("destination"):
                # The grammar treats the arguments after a redirection as additional targets.
                words += (word for argument in targets[1:] for word in split_word(argument, variables))
                target = decode_word(targets[0], variables).value
                operator = self._scope.source[child.start_byte : targets[0].start_byte].decode(errors="replace")
                if target.startswith(STDIN_MARKER):
                    stdin = target.removeprefix(STDIN_MARKER)
                else:
                    redirections.append(operator + target)
                    output_path = target if operator.strip() == ">" else output_path
        self._substitution_indexes.update(range(start_index, len(self.commands)))
        if not words or words[0].value == "...":
            return None
        rest_of_line = self._get_rest_of_line(children[-1])
        self._add_command(
            Command((tuple(words),), tuple(assignments), tuple(redirections), rest_of_line, reachability), stdin
        )

        program, *arguments = (word.value for word in words)
        output = stdin if (program, arguments) == ("cat", []) else None
        if program in ("echo", "printf"):
            output = " ".join(argument for argument in arguments if argument not in ("-e", "-n")).replace(r"\n", "\n")
        if output_path and output is not None:
            self._written_files[get_program_name(output_path)] = output
        if program == "set" and (option := next(filter(None, map(_ERREXIT_OPTION.fullmatch, arguments)), None)):
            self._scope.has_errexit = option[1] != "+"
        return output

    def _add_command(self, command: Command, stdin: str | None) -> None:
        """Add `command`, after extending its layers with the program that it wraps, and visit any script it runs."""
        *outer_layers, words = command.layers
        if command.program in self._functions:
            self._call_function(command)
            return
        unwrapped = unwrap_command(words)
        if unwrapped.script is not None:
            outer_layers = [(*layer[: len(layer) - len(words)], *unwrapped.words) for layer in outer_layers]
        reachability = command.reachability
        if unwrapped.repeats:
            reachability = replace(reachability, may_repeat=True)
        for inner_words in unwrapped.commands:
            self._add_command(replace(command, layers=(*command.layers, inner_words), reachability=reachability), stdin)
        if unwrapped.commands:
            return
        self.commands.append(replace(command, layers=(*outer_layers, unwrapped.words)))
        script = stdin if unwrapped.reads_script_from_stdin else unwrapped.script or self._find_script_file(command)
        if script:
            self.visit_script(script, reachability)

    def _find_script_file(self, command: Command) -> str | None:
        """Return the content of the shell script that `command` runs, if an earlier command wrote it."""
        if not self._written_files:
            return None
        argvs = command.argvs
        if command.program in ("source", ".") and len(argvs[-1]) > 1:
            return self._written_files.get(get_program_name(argvs[-1][1]))
        content = self._written_files.get(command.program, "")
        interpreters = set(re.split(r"[\s/]", content.partition("\n")[0])) if content.startswith("#!") else {"sh"}
        if len(argvs) > 1:
            interpreters = interpreters if "/" in command.layers[-1][0].value else {argvs[-2][0]}
        return None if interpreters.isdisjoint(SHELLS) else content

    def _call_function(self, command: Command) -> None:
        # The definition is removed during the call, so that recursion terminates.
        body, source = definition = self._functions.pop(command.program)
        arguments = command.argvs[-1][1:]
        parameters = {str(number): argument for number, argument in enumerate(arguments, 1)}
        outer_scope = self._scope
        variables = outer_scope.variables | parameters | {"@": " ".join(arguments)}
        self._scope = _Scope(source, variables, outer_scope.has_errexit)
        self._visit_node(body, command.reachability)
        self._scope = outer_scope
        self._functions[command.program] = definition


@lru_cache(maxsize=256)
def parse_script(script: str) -> Script:
    """Return the commands of the bash `script`.

    Substitutions, called functions and the scripts of nested shells are included. Comments and data are not.
    """
    walker = _ScriptWalker()
    try:
        walker.visit_script(script, Reachability())
    except RecursionError:
        walker.has_syntax_error = True
    return Script(tuple(walker.commands), walker.has_syntax_error, tuple(walker.nested_scripts))


def iter_simple_commands(script: str) -> Iterator[list[str]]:
    """Yield the argv of each program that `script` runs, without its wrappers. Syntax errors are skipped."""
    return (command.argvs[-1] for command in parse_script(script).commands)
