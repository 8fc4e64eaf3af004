name: cli-tasks
subjectKind: cli-command
description: Can an agent pick the right git command for a job, and leave the repository as it was asked to?
requires: [git]
env: {GIT_CONFIG_NOSYSTEM: "1", GIT_EDITOR: "true", GIT_PAGER: cat}
fixtures: [{from: scenarios/cli-tasks/fixtures/make-repo.sh, to: ~/make-repo.sh}]
# The script reveals the commit history, so it is deleted before the agent starts.
setup: sh ~/make-repo.sh && rm ~/make-repo.sh
skills:
  find:
    label: Found
    description: The prompt gives only the job. Any way of doing it passes; Found counts the intended commands.
    allowBash: true
  use:
    label: Works
    description: The prompt names the command. The agent works out its arguments.
    allowBash: true
defaults:
  checks:
    - {id: permitted, type: tool.permitted, min: 0}
fixAreas:
  - {id: discoverability, description: The agent did not come upon the command that does the job.}
  - {id: command-help, description: The help left the agent with a false idea of an option or its effect.}
  - {id: error-messages, description: A command failed and its message did not say what to do next.}
  - {id: agent-or-model, owner: none, description: The agent skipped a step or misreported what git printed.}
