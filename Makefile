PYTHON ?= python3
BIN := .venv/bin
RUN := runs/quickstart-$(shell date +%Y%m%d-%H%M%S)

.PHONY: install quickstart test lint wheels

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

quickstart: install
	$(BIN)/slrzoo fit --config quickstart --data.root $(RUN)/synthetic --out $(RUN)
	$(BIN)/slrzoo test $(RUN)
	$(BIN)/slrzoo export $(RUN) --out $(RUN)/model.onnx
	$(BIN)/slrzoo predict $(RUN)/model.onnx $(RUN)/synthetic/synthetic_3/s4_1.npz --top 3

# The tests download nothing, so the batched engine's networks are fetched for them here.
.venv/networks: | install
	$(BIN)/python -m pip download mediapipe==0.10.21 --no-deps --only-binary :all: --dest $@ \
		--platform manylinux_2_28_x86_64 --python-version 3.11 --implementation cp

# For the test of the browser example, which skips without it.
.venv/web: | install
	-npm install --prefix $@.partial --no-audit --no-fund --ignore-scripts onnxruntime-web@1.31.1 && mv $@.partial $@

test: install .venv/networks .venv/web
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

# setuptools would pack whatever an earlier build left behind.
wheels:
	rm -rf build runtime/build dist/slrzoo*.whl
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir dist . ./runtime

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
