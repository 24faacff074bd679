BIN := $(CURDIR)/.venv/bin
PIP_INSTALL := install --quiet --disable-pip-version-check
export PATH := $(BIN):$(PATH)

.PHONY: test test-containers test-versions check lint lint-python lint-ansible demo bench

# The third worker uses the time in which the others wait for their clusters.
test: lint
	"$(BIN)/pytest" -n 3 --dist worksteal tests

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

# Most of the tests' time is Python's. conda-forge's build is optimized, and one from pyenv is not.
.venv/bin/pip:
ifdef PYTHON
	$(PYTHON) -m venv --clear .venv
else
	python3 -m venv --clear .lab/installer
	.lab/installer/bin/pip $(PIP_INSTALL) --constraint requirements-dev.txt py-rattler
	.lab/installer/bin/python -P tests/lab/binaries.py
	.lab/python/bin/python -m venv --clear .venv
endif

.venv/installed: requirements-dev.txt requirements.txt | .venv/bin/pip
	"$(BIN)/pip" $(PIP_INSTALL) -r requirements-dev.txt
	touch $@

.venv/bench-installed: tests/benchmarks/requirements.txt .venv/installed
	"$(BIN)/pip" $(PIP_INSTALL) -r $<
	touch $@
