name: "NAME"
subjectKind: endpoint
description: Does the service respond within its timeout?
requires: [curl]
env:
  SERVICE_URL: http://localhost:8000  # Put your own service here.
  # SERVICE_TOKEN: "${SERVICE_TOKEN}"

agents:
  # No model is used: the shell runs each prompt as a script, in an empty directory.
  - {name: shell, command: [sh, -e]}
