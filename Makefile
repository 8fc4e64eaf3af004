PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint docs bench bench-langfuse bench-report bench-proxy bench-change

run: .venv/.runs
	$(BIN)/evals run --suite store-actors --rehearse

test: .venv/.tests tests/programs/node_modules/.installed
	$(BIN)/pytest -n 3 $(ARGS)

lint: .venv/.tests tests/programs/node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright
	$(BIN)/lint-imports --no-cache
	tests/programs/node_modules/.bin/tsc -p report/page/client

docs: .venv/.runs
	$(BIN)/python docs/generate.py
	$(BIN)/python -m trace_evals.report.page.client_types

bench: .venv/.runs .venv-peers/.installed
	$(BIN)/python benchmarks/run_suite.py --peer-python .venv-peers/bin/python $(ARGS)

# Writes to the Langfuse that the LANGFUSE_* variables name.
bench-langfuse: .venv/.runs .venv-peers/.installed
	$(BIN)/python benchmarks/langfuse_delivery.py --peer-python .venv-peers/bin/python $(ARGS)

bench-report: .venv/.tests
	$(BIN)/python benchmarks/report_page.py $(ARGS)

bench-proxy: .venv/.runs
	$(BIN)/python benchmarks/proxy_overhead.py $(ARGS)

bench-change: .venv/.runs
	$(BIN)/python benchmarks/change_lint.py $(ARGS)

.venv/.runs: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.tests: .venv/.runs
	$(BIN)/pip install --quiet -c constraints.txt -e '.[all,dev]'
	touch $@

.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet -r $<
	touch $@

# Without npm, the tests that need these programs skip.
tests/programs/node_modules/.installed: tests/programs/package.json tests/programs/opencode-2/package.json
	if command -v npm >/dev/null; then cd tests/programs/opencode-2 && npm install --no-package-lock --no-audit --no-fund --loglevel=error; fi
	if command -v npm >/dev/null; then cd tests/programs && npm install --no-package-lock --no-audit --no-fund --loglevel=error && touch node_modules/.installed; fi
