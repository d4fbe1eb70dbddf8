PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALLED := .venv/installed
PACKAGES := bundle metrics networks reports scripts studies transforms workflows

.PHONY: install demo test test-hosts lint benchmark

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/zonehop demo

# One thread each: two trainings whose threads wait for each other on the same cores slow to a crawl.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

# Label needs pydicom 2 and Deploy pydicom 3, so each gets an environment, built as its users build it.
.venv-%/installed: $(INSTALLED) scripts/hosts/apps/%/requirements.txt
	rm -rf build/$* && $(BIN)/zonehop export $* -o build/$*
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet -r build/$*/requirements.txt
	$(if $(filter label,$*),.venv-$*/bin/python -m pip install --quiet --no-deps monailabel==0.8.5)
	touch $@

# Orthanc listens on every address that there is, so these tests get a network that has only 127.0.0.1.
test-hosts: .venv-label/installed .venv-deploy/installed
	unshare --net --map-root-user sh -c 'ip link set lo up && $(BIN)/pytest tests/hosts'

# TAPS asks for the CUDA build of onnxruntime, which the CPU build replaces here.
.venv-taps/installed:
	$(PYTHON) -m venv .venv-taps
	.venv-taps/bin/python -m pip install --quiet monai nibabel scipy onnxruntime
	.venv-taps/bin/python -m pip install --quiet --no-deps lavlab-taps==1.1.2
	touch $@

benchmark: .venv-label/installed .venv-deploy/installed .venv-taps/installed
	$(BIN)/python -m benchmarks $(DATA) $(ONLY) --docs docs

# mypy cannot follow setuptools' folder mapping, so it reads a copy laid out as installed.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R api build/typed/zonehop && cp -R $(PACKAGES) build/typed/zonehop
	$(BIN)/mypy build/typed/zonehop benchmarks
