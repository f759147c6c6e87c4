PYTHON ?= python3
BIN := .venv/bin
PYTHONS := 3.11 3.12 3.13 3.14
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin

.PHONY: quickstart install test lint pins benchmarks

quickstart: install
	$(BIN)/seedsweep run configs/quickstart.yaml $(ARGS)

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# A dry run of `make install` on each supported system. pip can't stand in for uv here: it judges
# markers by the machine that it runs on, and may be set up to find a build of PyTorch other than PyPI's.
pins: install
	@for python in $(PYTHONS); do for platform in $(PLATFORMS); do \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile pyproject.toml --quiet --system-certs \
			--extra dev --constraints constraints.txt --only-binary :all: --python $(BIN)/python \
			--python-version $$python --python-platform $$platform >/dev/null || exit 1; \
		echo "The pins resolve for Python $$python on $$platform"; \
	done; done

benchmarks: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[benchmarks]"
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/survey.py
	$(BIN)/python benchmarks/peers.py
	$(BIN)/python benchmarks/cartpole.py
	$(BIN)/python benchmarks/driver.py
	$(BIN)/python benchmarks/memory.py
	$(BIN)/python benchmarks/ranking.py
	$(BIN)/python benchmarks/readers.py
	$(BIN)/python benchmarks/sweeps.py
	$(BIN)/python benchmarks/checksums.py
	$(BIN)/python benchmarks/intervals.py
	$(BIN)/python benchmarks/logs.py
	$(BIN)/python benchmarks/vectors.py
