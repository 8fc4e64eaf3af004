name: evals

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: evals-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  TRACE_EVALS: git+https://github.com/OWNER/trace-evals@COMMIT
  SUITE: my-suite

jobs:
  evals:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - run: pip install "trace-evals @ $TRACE_EVALS"

      # Only for suites with allowBash. Ubuntu 24.04 restricts the user namespaces that bubblewrap needs.
      - name: Install the sandbox
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      - run: evals validate --suite "$SUITE"

      # Pull requests from forks and from Dependabot get no secrets.
      - name: Run the suite
        id: run
        if: ${{ !github.event.pull_request.head.repo.fork && github.actor != 'dependabot[bot]' }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: >-
          evals run --suite "$SUITE" --repeats 3
          --agent builtin:anthropic/claude-sonnet-5-5
          --judge anthropic/claude-sonnet-5-5

      - name: Write the report
        if: ${{ !cancelled() && steps.run.outcome != 'skipped' }}
        run: evals report --suite "$SUITE" --out evals-report.html
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.run.outcome != 'skipped' }}
        with:
          name: evals-report
          path: evals-report.html
