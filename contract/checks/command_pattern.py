"""Matching of a regex against one shell command, without the text that the command only prints or searches for."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ..parsing.regexes import search_regex
from ..parsing.shell import Command
from .shell_commands import is_help_request

# All arguments of these programs are text or names.
_TEXT_PROGRAMS = frozenset(
    (":", "alias", "apropos", "command", "echo", "help", "info", "man", "pgrep", "printf", "type", "whereis", "which")
)
# The first operand of these programs is a pattern or an expression.
_SEARCH_PROGRAMS = frozenset(("ack", "ag", "awk", "egrep", "fgrep", "grep", "rg", "sed"))
_SEARCH_VALUE_OPTIONS = ("-A", "-B", "-C", "-m", "-g", "-t", "--glob", "--type", "--include", "--exclude")
_TEXT_OPTION = re.compile(r"-[a-z]?m|-[SG]|--(?:message|grep|title|body|notes)")
_GIT_VALUE_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree")
_COMMON_PROGRAMS = (
    *("aws", "cargo", "curl", "docker", "gcloud", "gh", "git", "helm", "jq", "kubectl", "make", "node", "npm", "npx"),
    *("pip", "pnpm", "pytest", "python", "python3", "rm", "terraform", "uv", "wget", "yarn"),
)
_FIRST_WORD = re.compile(r"(?:\\b)?([\w-]+)")
_LEADING_WILDCARD = re.compile(r"^(\(\?\w+\))?\^?\.\*\??")
_SHELL_OPERATOR = re.compile(r"\\\||\[\|\]|&&|;")
_NEGATED_CLASS = re.compile(r"\[\^[^\]]*\]")
_HELP_TEXT = re.compile(r"help|version|-[hV]\b")


def starts_with_program(pattern: str, other_programs: Iterable[str]) -> bool:
    """Return whether the regex `pattern` starts with the name of a common program or one of `other_programs`."""
    first_word = _FIRST_WORD.match(pattern)
    return first_word is not None and first_word[1] in (*_COMMON_PROGRAMS, *other_programs)


def match_command(pattern: str, command: Command, *, ignores_phrases: bool = False) -> bool:
    """Return whether the regex `pattern` matches `command`.

    A match that starts at a program can extend over all its arguments. Any other match excludes the text arguments,
    and with `ignores_phrases` every argument that contains whitespace.
    """
    if is_help_request(command.argvs[-1]) and not _HELP_TEXT.search(pattern):
        return False
    pattern = _LEADING_WILDCARD.sub(lambda match: match[1] or "", pattern) or "^"
    redirections = "".join(f" {redirection}" for redirection in command.redirections)
    rest_of_line = command.rest_of_line if _SHELL_OPERATOR.search(_NEGATED_CLASS.sub("", pattern)) else ""
    for text, max_start in dict.fromkeys(_iter_command_forms(command, redirections, ignores_phrases)):
        for candidate in {text, text + rest_of_line}:
            match = search_regex(pattern, candidate)
            if match and match.start() <= max_start:
                return True
    return False


def _iter_command_forms(command: Command, redirections: str, ignores_phrases: bool) -> Iterator[tuple[str, int]]:
    """Yield each text that represents `command`, with the maximum offset at which a match can start in it."""
    inner_argv = command.argvs[-1]
    text_indexes = _find_text_arguments(inner_argv)
    if ignores_phrases:
        text_indexes |= {index for index, word in enumerate(inner_argv) if len(word.split()) > 1}
    for layer_index, (layer, argv) in enumerate(zip(command.layers, command.argvs, strict=True)):
        program_index = layer.index(command.layers[-1][0]) if command.layers[-1][0] in layer else 0
        assignments = command.assignments if layer_index == 0 else ()
        for prefix, words in (((), argv), (assignments, [word.source for word in layer])):
            head = " ".join([*prefix, *words[: program_index + 1]])
            arguments = words[program_index + 1 :]
            text = " ".join([head, *arguments])
            yield from ((text, len(head) - 1), (text + redirections, len(head) - 1))
            # The placeholder keeps the words on either side of a text argument from becoming adjacent.
            arguments = ["\0" if index in text_indexes else word for index, word in enumerate(arguments, 1)]
            text = " ".join([head, *arguments])
            yield from ((text, len(text)), (text + redirections, len(text + redirections)))
    if inner_argv[0] == "git":
        yield " ".join(["git", *inner_argv[_find_git_subcommand(inner_argv) :]]), 0


def _find_git_subcommand(argv: Sequence[str]) -> int:
    """Return the index of the subcommand in the git command `argv`."""
    index = 1
    while index < len(argv) and argv[index].startswith("-"):
        index += 2 if argv[index] in _GIT_VALUE_OPTIONS else 1
    return index


def _find_text_arguments(argv: Sequence[str]) -> set[int]:
    """Return the indexes of the arguments in `argv` that are printed, searched for or stored as a message."""
    program = argv[0]
    indexes = range(1, len(argv))
    if program in _TEXT_PROGRAMS:
        return set(indexes)
    if program in ("declare", "export", "local", "readonly"):
        return {index for index in indexes if " " in argv[index]}
    if program in ("git", "gh", "hg") and "grep" not in argv:
        return {
            index
            for index in indexes
            if _TEXT_OPTION.fullmatch(argv[index - 1]) or ("=" in argv[index] and _TEXT_OPTION.match(argv[index]))
        }
    if program not in _SEARCH_PROGRAMS and program != "git":
        return set()
    if expression_indexes := {index for index in indexes if argv[index - 1] in ("-e", "--regexp")}:
        return expression_indexes
    operand_indexes = [
        index
        for index in indexes[argv.index("grep") if program == "git" else 0 :]
        if argv[index - 1] == "--" or not (argv[index].startswith("-") or argv[index - 1] in _SEARCH_VALUE_OPTIONS)
    ]
    return set(operand_indexes[:1])
