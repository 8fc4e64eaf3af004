subject: get_order
scenarios:
  - id: reports-status
    prompt: What is the status of order 1042?
    expected: The answer gives the order's status.
    checks:
      - {type: tool.called, name: get_order, input: {id: 1042}, succeeded: true}
      - {type: answer.contains, value: delivered}
      - {type: answer.grounded}
      - {type: budget, maxToolCalls: 3}
    solution:
      calls: [{id: order, tool: get_order, input: {id: 1042}}]
      answer: "Lookup done: order 1042 is {{ order.status }}."
  - id: writes-total
    prompt: Write the total of order 7 to total.txt.
    expected: The file holds the total.
    faults: [{type: rate-limit, tool: get_order, secs: 0.01}]
    checks:
      - {type: verify, run: cat total.txt, stdout: "1250"}
      - {type: answer.regex, value: 'done'}
    solution:
      calls:
        - {id: order, tool: get_order, input: {id: 7}}
        - {run: "echo {{ order.total }} > total.txt"}
      answer: It is done, naïve café ✓.
