"""Options and arguments that several commands share."""

from typing import Annotated

from typer import Argument, Option

Root = Annotated[
    str | None,
    Option("--root", metavar="DIR", description="The project directory. Default: the nearest one with profiles/."),
]
AsJson = Annotated[bool, Option("--json", description="Print one JSON document on stdout.")]
SuiteName = Annotated[
    str | None, Option("--suite", metavar="NAME", description="The suite. Default: the project's only suite.")
]
Files = Annotated[
    list[str] | None, Argument(metavar="[FILE]...", description="Scenario files, their directories, or a profile.")
]
RunName = Annotated[str, Argument(metavar="RUN", description="A run id, or latest.")]
Agents = Annotated[
    list[str] | None,
    Option(
        "--agent",
        metavar="KIND[:MODEL]",
        description="claude-code, codex, reference:perfect, or an agent in the profile. Repeatable.",
    ),
]
Judges = Annotated[
    list[str] | None,
    Option("--judge", metavar="MODEL", description="provider/model or claude-code:MODEL. Repeat it for a panel."),
]
Owners = Annotated[
    list[str] | None, Option("--owner", metavar="NAME", description="Only scenarios in this owner's directory.")
]
Subjects = Annotated[
    list[str] | None, Option("--subject", metavar="NAME", description="Only scenarios of this subject.")
]
Tags = Annotated[list[str] | None, Option("--tag", metavar="TAG", description="Only scenarios with this tag.")]
Scenarios = Annotated[
    list[str] | None, Option("--scenario", metavar="ID", description="Only this scenario. Accepts globs.")
]
ScenarioLimit = Annotated[int | None, Option("--limit", metavar="N", description="Only the first N scenarios.")]
Cassettes = Annotated[
    str | None,
    Option("--cassettes", metavar="DIR", description="The cassette directory. Default: cassettes/ in the project."),
]
