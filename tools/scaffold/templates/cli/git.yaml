subject: git
scenarios:
  - id: prints-its-version
    prompt: git --version
    checks:
      - {id: version, type: process.output, exitCode: 0, stdout: {regex: '\d+\.\d+'}}

  - id: refuses-an-unknown-option
    prompt: git --no-such-option
    checks:
      - {id: refused, type: process.output, exitCode: {op: notEquals, value: 0}, stderr: no-such-option}
