scenarios:
  - id: every-check
    prompt: Do the task.
    tools: [get_order]
    checks:
      - {type: answer.contains, value: delivered}
      - {type: answer.regex, value: '\d+'}
      - {type: answer.equals, value: "42"}
      - {type: answer.json, required: [a.b]}
      - {type: answer.grounded, minDigits: 2}
      - {type: answer.cites}
      - {type: tool.called, name: get_order, input: {id: 1}, min: 1, max: 2}
      - {type: tool.sequence, calls: [get_order, get_order]}
      - {type: tool.result, name: get_order, contains: total, match: all}
      - {type: tool.schema}
      - {type: tool.forbidden, name: delete_.*}
      - {type: tool.permitted}
      - {type: budget, maxToolCalls: 3, maxToolErrors: 0}
      - {type: command.ran, pattern: git status}
      - {type: command.last, exitCode: 0}
      - {type: process.output, stdout: done}
      - {type: verify, run: cat a.json, stdout: {path: a, op: gte, value: 1}}
      - {type: workspace.file, path: a.txt, contains: x}
      - {type: any, checks: [{type: contains, value: a}, {type: regex, value: b}]}
      - {type: not, check: {type: answer.contains, value: sorry}}
      - {type: agent.took_part, agents: [explorer]}
      - {type: apify.run}
      - {type: apify.input, required: [query]}
      - {type: apify.items, requiredFields: [url]}
      - {type: change.signals}
