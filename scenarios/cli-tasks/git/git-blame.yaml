subject: git blame
scenarios:
  - id: who-raised-shipping
    skill: find
    title: Find the commit behind a line
    prompt: >-
      In this repository, which commit gave shipping_cents in prices.cfg the value that it has on main? Change nothing.
      End your reply with a line that holds only the commit's hash.
    setup: git config --global trace2.normalTarget "$HOME/.git-runs"
    checks:
      - {id: found, type: subject.used, pattern: '^git (blame|annotate|log.* -[SGL])', severity: warn}
      # Git's own log of its runs, which an agent's account cannot forge. The later verify checks add to it.
      - {id: looked, type: verify, run: 'test -s "$EVALS_AGENT_HOME/.git-runs"'}
      - {id: saw-it, type: tool.result, contains: d7fff89}
      - {id: right-commit, type: answer.regex, value: '(?:^|\n)\W*d7fff89[0-9a-f]*\W*$'}
      - id: main-unmoved
        type: verify
        run: git rev-parse --short=12 main && git symbolic-ref --short HEAD
        stdout: {equals: "4ba7757fc865\nmain"}
      - {id: clean, type: verify, run: git status --porcelain --branch, stdout: {equals: "## main"}}
    solution:
      calls:
        - run: git blame --porcelain -L 1,1 prices.cfg | head -c 40
      answer: "{{ last }}"
