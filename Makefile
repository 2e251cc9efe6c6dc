PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
INSTALL := $(PIP) --editable

.PHONY: demo test speed speed-learning results clean

demo: .venv/with-main
	$(BIN)/dsprt demo

test: .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

speed: .venv/with-speed .venv/with-explore
	$(BIN)/python experiments/speed/compare.py
	$(BIN)/python experiments/speed/scale.py

speed-learning: .venv/with-main
	$(BIN)/python experiments/speed/learning.py

SWEEPS := results ablation off-suite horizon memory samples stock

results: .venv/with-main
	for sweep in $(SWEEPS); do \
		$(BIN)/dsprt bench experiments/sweeps/$$sweep.toml --out runs/$$sweep || exit; \
	done
	$(BIN)/python -m dsprt_experiments.bench.publish $(addprefix runs/,$(SWEEPS))

clean:
	rm -rf .venv

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit("dsprt needs Python 3.11+: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/with-main: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing dsprt into .venv; the first time takes a few minutes."
ifdef CPU_TORCH  # on Linux this saves a download of 2.5 GB: docs/install.md
	$(PIP) --no-deps --index-url https://download.pytorch.org/whl/cpu torch
endif
	$(INSTALL) .
	touch $@

.venv/with-%: .venv/with-main
	$(INSTALL) ".[$*]"
	touch $@
