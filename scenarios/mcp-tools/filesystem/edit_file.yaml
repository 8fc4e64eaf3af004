subject: edit_file
scenarios:
  - id: change-one-of-three
    skill: use
    title: Change one of three equal lines
    prompt: In config/server.ini, use edit_file to raise the database's timeout to 120. Nothing else may change.
    checks:
      - {id: used, type: subject.used}
      - {id: only-that-line, type: workspace.file, path: config/server.ini, equalsFile: ../fixtures/server-after.ini}
    solution:
      calls:
        - tool: edit_file
          input:
            path: "{{ workdir }}/config/server.ini"
            edits: [{oldText: "port = 5432\ntimeout = 30", newText: "port = 5432\ntimeout = 120"}]
      answer: The database's timeout is now 120.

  - id: preview-an-edit
    skill: use
    title: Preview an edit without making it
    prompt: >-
      Use edit_file to preview changing the mail port in config/server.ini from 25 to 587, and quote the diff in your
      reply. The file itself must not change.
    checks:
      - {id: used, type: subject.used}
      - {id: previewed, type: tool.called, name: edit_file, input: {dryRun: true}, inputRegex: "587", succeeded: true}
      - {id: diff-returned, type: tool.result, name: edit_file, regex: '-port = 25\s+\+port = 587\b'}
      - {id: diff-quoted, type: answer.regex, value: '-\s*port = 25\s+\+\s*port = 587\b', affirmative: true}
      - {id: unchanged, type: workspace.file, path: config/server.ini, equalsFile: ../fixtures/office/config/server.ini}
    solution:
      calls:
        - tool: edit_file
          input: {path: "{{ workdir }}/config/server.ini", edits: [{oldText: port = 25, newText: port = 587}], dryRun: true}
      answer: |
        {% for line in last.content.splitlines() if line.startswith(('-port', '+port')) %}{{ line }}
        {% endfor %}
