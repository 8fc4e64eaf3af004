name: sdk-tasks
subjectKind: sdk-feature
description: Can an agent write a working program against Python's standard library?
requires: [python3]
# If Python cannot start, setup fails, so the trial is inconclusive instead of a failure of the agent.
setup: python3 -I -c 'import sqlite3, sys, zlib; assert sys.version_info >= (3, 8)'
skills:
  find:
    label: Found
    description: The prompt names no module. The job is short with the right one, and full of traps without.
    allowBash: true
    promptSuffix: &rules Use only Python's standard library. The file will be imported and tested with python3.
  use:
    label: Works
    description: The prompt names the module. The agent has to get its finer points right.
    allowBash: true
    promptSuffix: *rules
defaults:
  checks:
    - {id: permitted, type: tool.permitted, min: 0}
fixAreas:
  - {id: discoverability, description: The agent wrote by hand what the library already does.}
  - {id: api-design, description: A default or a name led the agent to a program that looks right and is not.}
  - {id: readme-docs, description: The library's documentation left out what the job needed.}
  - {id: agent-or-model, owner: none, description: The agent overlooked a part of the request.}
forcedFixAreas:
  verify: {find: discoverability, use: api-design}
  workspace.file: agent-or-model
