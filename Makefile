DEVICE ?= cpu
BIN := $(CURDIR)/.venv/bin
UV := $(CURDIR)/.venv-installer/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt
export PATH := $(BIN):$(PATH)
unexport PYTHONDONTWRITEBYTECODE  # many images set it, and the tests start Python hundreds of times

.PHONY: serve test lint clients bench drills scaling accuracy locust fuzz hub-test image-test protocol docs constraints

serve: .venv/serving-$(DEVICE)
	$(BIN)/ranvier serve $(ARGS)

test: .venv/developing
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/developing
	$(BIN)/python -m loadtest.bench --device $(DEVICE) $(ARGS)

drills scaling accuracy: .venv/developing
	$(BIN)/python -m loadtest.$@ $(ARGS)

# Against a server that is already running.
locust: .venv/developing
	mkdir -p reports
	$(BIN)/locust -f loadtest/locustfile.py --headless --only-summary -H http://127.0.0.1:3000 --html reports/locust.html $(ARGS)

fuzz: .venv/developing
	$(INSTALL) atheris
	PYTHONPATH=. $(BIN)/python tests/fuzz_parsers.py -max_total_time=300 -runs=200000 -rss_limit_mb=8192 $(ARGS)

# Downloads 2 GB.
hub-test: .venv/developing
	$(BIN)/pytest -m hub $(ARGS)

image-test: .venv/developing
	deploy/image-test.sh

protocol: .venv/developing
	cd service/ranvier/protocol && $(BIN)/python -m grpc_tools.protoc -I. --descriptor_set_out=services.binpb *.proto

docs: .venv/developing
	$(BIN)/python -m ranvier_training.model_table > docs/models.md

# KServe's client and perf_analyzer, for the tests. The first pins libraries that clash with ours; the second is
# a program in an older tritonclient's wheel.
clients: .venv/developing
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-clients
	$(BIN)/uv pip install --quiet --python .venv-clients/bin/python kserve==0.21.0 nvidia-cuda-runtime-cu12
	$(BIN)/uv pip install --quiet --python .venv-clients/bin/python --no-deps tritonclient==2.51.0

# Pins what is installed now, but for NVIDIA's libraries: PyTorch and ONNX Runtime each choose their own.
constraints:
	$(BIN)/uv pip freeze --quiet --python $(BIN)/python --exclude-editable | grep -vE '^(nvidia-(cu|n)|cuda-|triton==)' > constraints.txt

$(UV):
	python3 -m venv .venv-installer
	.venv-installer/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

# uv finds the Python that .python-version names, or fetches it.
$(BIN)/python: | $(UV)
	$(UV) venv --quiet .venv

# The two ONNX Runtime builds overwrite each other's files, so only one may be installed.
.venv/serving-%: pyproject.toml constraints.txt | $(BIN)/python
	test ! -e .venv/serving-$(if $(filter cuda,$*),cpu,cuda) || $(UV) pip uninstall --python $(BIN)/python onnxruntime onnxruntime-gpu
	$(INSTALL) $(addprefix --constraint=,$(wildcard constraints-$*.txt)) --editable ".[$*]"
	rm -f .venv/serving-*
	touch $@

.venv/developing: .venv/serving-$(DEVICE)
	$(INSTALL) --editable ".[$(DEVICE),train,dev]"
	touch $@
