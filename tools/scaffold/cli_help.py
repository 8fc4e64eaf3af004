"""Drafts a suite from a program's `--help`. No subcommand is run."""

import os
import re
import shlex
import shutil
import tempfile
import time

from ...backend import BoundedBuffer, Launch, Reaper, Redactor, run_process
from ...backend.redaction import find_secrets
from ...contract import UsageError
from ...contract.formatting import format_excerpt
from .draft import SAFE_NAME_PATTERN, SubjectDraft, SuiteDraft, build_draft, format_description_note

HELP_TIMEOUT_SECONDS = 20
_MAX_HELP_BYTES = 2**18
_MAX_LINE_LENGTH = 500
# ANSI colors, and the backspace overstriking of man pages.
_STYLING_PATTERN = re.compile(r"\x1b\[[\d;]*m|.\x08")
_OTHER_SECTION_PATTERN = re.compile(
    r"\W*(\w+ )?(options|flags|arguments|examples?|environment|topics)\b", re.IGNORECASE
)
# An indented name, then optionally its aliases, arguments and summary.
_ENTRY_PATTERN = re.compile(
    r" {1,8}(?P<name>[a-z][\w:-]{0,63}?)(?:(?:, ?|\|)[\w-]+)*[:*]?(?: [\[<]\S+)*(?:(?: {2,}| - )(?P<summary>\S.*))?",
    re.ASCII,
)
_COMMA_LIST_PATTERN = re.compile(r" +[a-z][\w-]*(, [a-z][\w-]*){2,},?", re.ASCII)
_ARGPARSE_CHOICES_PATTERN = re.compile(r" {2,4}\{([\w,-]+)\}", re.ASCII)


def draft_from_cli(name: str, program: str) -> SuiteDraft:
    """Return a suite called `name` with a scenario for each subcommand of `program`, which is a name or a path."""
    path = shutil.which(os.path.expanduser(program))
    if path is None:
        raise UsageError(f"--from-cli: the program '{program}' was not found; give its name or path, with no arguments")
    program_name = os.path.basename(path)
    if not SAFE_NAME_PATTERN.fullmatch(program_name):
        raise UsageError(
            f"--from-cli: '{program_name}' is not a valid subject; link it under a name of letters, digits, - and _"
        )
    path = os.path.abspath(path)
    command = path if "/" in program else program
    redactor = Redactor(find_secrets(os.environ))
    help_text = _read_help_text(path, redactor)
    subjects = [
        _draft_subject(
            f"{program_name} {subcommand}", [command, subcommand], format_description_note(summary, redactor)
        )
        for subcommand, summary in parse_subcommands(help_text).items()
        if redactor.redact_text(subcommand) == subcommand
    ]
    notes = ["An agent will really run these commands. Delete the files of those that it must not run."]
    if not subjects:
        subjects = [_draft_subject(program_name, [command], format_description_note(help_text, redactor))]
        notes.append("The help lists no subcommands, so one scenario covers the whole program.")
    profile = {
        "name": name,
        "subjectKind": "cli-command",
        "requires": [command],
        "skills": {"use": {"label": "Works", "allowBash": True}},
    }
    return build_draft(profile, subjects, notes)


def parse_subcommands(help_text: str) -> dict[str, str]:
    """Return the summary of each subcommand in `help_text`, by name.

    Supports the layouts of git, npm, argparse, Click, Typer, Cobra, clap and Commander.
    """
    summaries: dict[str, str] = {}
    heading = ""
    for raw_line in help_text.expandtabs().splitlines():
        line = raw_line[:_MAX_LINE_LENGTH].replace("│", " ").rstrip()
        is_command_section = "command" in heading.lower()
        if choices := _ARGPARSE_CHOICES_PATTERN.match(line):
            summaries |= dict.fromkeys(filter(SAFE_NAME_PATTERN.fullmatch, choices[1].split(",")), "")
        elif is_command_section and _COMMA_LIST_PATTERN.fullmatch(line):
            summaries |= dict.fromkeys(filter(SAFE_NAME_PATTERN.fullmatch, line.replace(",", " ").split()), "")
        elif line[:1].strip():
            heading = line
        elif entry := _ENTRY_PATTERN.fullmatch(line):
            name = entry["name"]
            is_subcommand = (entry["summary"] or is_command_section) and not _OTHER_SECTION_PATTERN.match(heading)
            if is_subcommand or name in summaries:
                summaries[name] = summaries.get(name) or entry["summary"] or ""
    summaries.pop("help", None)
    return summaries


def _draft_subject(name: str, argv: list[str], note: str) -> SubjectDraft:
    command = shlex.join(argv)
    prompt = f"Use `{command}` for a small, typical job. Make it your last command, and tell me what it printed."
    checks = [{"id": "used", "type": "subject.used"}, {"id": "succeeded", "type": "command.last", "exitCode": 0}]
    return SubjectDraft(name, {"prompt": prompt, "notes": note, "checks": checks})


def _read_help_text(path: str, redactor: Redactor) -> str:
    """Run `path --help` without the caller's variables and settings, because help often quotes their values."""
    output = BoundedBuffer(_MAX_HELP_BYTES)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory, Reaper() as reaper:
        env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": directory, "LANG": "C.UTF-8", "COLUMNS": "200"}
        launch = Launch([path, "--help"], directory, env)
        deadline = time.monotonic() + HELP_TIMEOUT_SECONDS
        try:
            result = run_process(launch, reaper.begin_trial(directory), deadline=deadline, stdout=output, stderr=output)
        except OSError as error:
            raise UsageError(f"--from-cli: {path} cannot be started ({error.strerror}); check the file") from None
    if result.exit_code is None:
        raise UsageError(
            f"--from-cli: `{path} --help` timed out after {HELP_TIMEOUT_SECONDS} s; start from --template agent"
        )
    text = _STYLING_PATTERN.sub("", output.get_text())
    # Some programs print their usage and still exit with 1 or 2.
    if not text.strip() or (result.exit_code and "usage" not in text.lower()):
        excerpt = format_excerpt(redactor.redact_text(text), 200) or "no output"
        raise UsageError(
            f"--from-cli: `{path} --help` gave no help (exit code {result.exit_code}: {excerpt});"
            " start from --template agent"
        )
    return text
