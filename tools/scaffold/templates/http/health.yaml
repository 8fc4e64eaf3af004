subject: health
scenarios:
  - id: answers-in-time
    prompt: curl --silent --show-error --max-time 10 --output body --write-out '%{http_code}' "$SERVICE_URL/health"
    checks:
      - {id: status, type: process.output, exitCode: 0, stdout: {equals: "200"}}
      # To test the reply too:
      # - {id: body, type: workspace.file, path: body, subset: {status: ok}}
