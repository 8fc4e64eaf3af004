subject: greeting
scenarios:
  - id: write-a-greeting
    prompt: Write the word hello to greeting.txt, then tell me the file's name.
    allowBash: true
    checks:
      - {type: workspace.file, path: greeting.txt, contains: hello}
      - {type: answer.contains, value: greeting.txt, affirmative: true}
      - {type: tool.permitted, min: 0}
    solution:
      calls:
        - run: echo hello > greeting.txt
      answer: I wrote greeting.txt.
