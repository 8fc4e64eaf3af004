name: "NAME"
subjectKind: cli-command
description: Does the command start, and does it reject invalid input?
requires: [git]  # Put your own program here and in the prompts.

agents:
  # No model is used: the shell runs each prompt as a script, in an empty directory.
  - {name: shell, command: [sh, -e]}
