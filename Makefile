PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: test test-containers test-versions check lint lint-python lint-ansible demo bench

test: lint
	"$(BIN)/pytest" -n 2 --dist worksteal tests

test-containers: .venv/installed
	"$(BIN)/pytest" --verbose -n 2 --dist loadfile --no-loadscope-reorder tests/containers

test-versions: .venv/installed
	"$(BIN)/python" -m tests.lab.versions $(VERSIONS)

check: lint
	"$(BIN)/pytest" -n 2 --dist worksteal tests/unit

lint: .venv/installed
	$(MAKE) --no-print-directory --jobs=2 lint-python lint-ansible

lint-python: .venv/installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

# Ansible refuses a standard input that does not block.
lint-ansible: .venv/installed
	"$(BIN)/ansible-lint" --profile production --offline </dev/null

demo: .venv/installed
	"$(BIN)/python" -m tests.lab.demo

bench: .venv/bench-installed
	"$(BIN)/python" -m tests.benchmarks

.venv/installed: requirements-dev.txt requirements.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --disable-pip-version-check -r requirements-dev.txt
	touch $@

.venv/bench-installed: tests/benchmarks/requirements.txt .venv/installed
	"$(BIN)/pip" install --quiet --disable-pip-version-check -r $<
	touch $@
