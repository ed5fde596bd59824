PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test test-slow lint

demo: .venv/demo.installed
	$(BIN)/penward demo

# Compiling first spares each worker and daemon doing it.
# The workers outnumber a small machine's cores, as system tests mostly wait.
test: .venv/dev.installed
	$(BIN)/python -m compileall -q drivers edge models
	$(BIN)/python -m penward.edge.runtime.warm_up
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 4 --dist loadfile -m 'not slow'

test-slow: .venv/dev.installed
	$(BIN)/pytest -n 2 -m slow

# mypy cannot follow setuptools' package-dir, so it gets the installed layout as links.
lint: .venv/dev.installed .venv/train.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typed/penward
	ln -sfn -t build/typed/penward ../../../drivers ../../../edge ../../../models
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p penward
	$(BIN)/lint-imports

.PHONY: fuzz
fuzz: .venv/dev.installed
	$(BIN)/python -m rigs.fuzz_formats --seconds 300
	$(BIN)/python -m rigs.fuzz_drivers --seconds 300

# Needs qemu-system-x86, kmod and e2fsprogs. The first run fetches Debian's kernel.
.PHONY: test-vm
test-vm: .venv/dev.installed
	$(BIN)/python -m rigs.vm.pads
	$(BIN)/python -m rigs.vm.service

.PHONY: soak
soak: .venv/dev.installed
	$(BIN)/python -m rigs.soak

# Both need Mosquitto and PostgreSQL. The second needs 16 GB of disk; with KEEP=FOLDER it loads them only once.
.PHONY: office office-faults office-scale
office: office-faults office-scale

office-faults: .venv/dev.installed
	$(BIN)/python -u -m rigs.office faults

office-scale: .venv/dev.installed
	$(BIN)/python -u -m rigs.office scale $(if $(KEEP),--keep $(KEEP)) $(if $(ONLY),--only $(ONLY))

# Needs Mosquitto, 2 GB of disk, and SVC2004's Task2.zip for real lengths. ONLY names some sections.
SVC ?= ../shared/data/svc2004/Task2.zip
.PHONY: bench
bench: .venv/dev.installed .venv/bench.installed
	SVC=$(SVC) $(BIN)/python -m benchmarks.speed $(ONLY)

# Needs apt and micromamba. Emulated vectors are so slow that only the compiled code's tests run, unless TESTS=tests/models.
TESTS ?= $(patsubst %,tests/models/%,features numeric kernels preprocess/test_outline.py test_replay.py)
.PHONY: test-arm
test-arm: build/arm/python
	$(BIN)/python -m rigs.arm.agreement record build/arm/scores
	build/arm/python -u -m rigs.arm.agreement check build/arm/scores
	build/arm/python -m pytest --timeout 3600 $(TESTS)

# Needs gcc, gcc-aarch64-linux-gnu and qemu-user, from Debian 12.
.PHONY: count-arm
count-arm: build/arm/python
	SVC=$(SVC) $(BIN)/python -m rigs.arm.instructions

build/arm/python: rigs/arm/prepare.sh .venv/dev.installed
	rigs/arm/prepare.sh

$(BIN)/python:
	$(PYTHON) -m venv .venv

.PRECIOUS: .venv/%.installed
.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

.PHONY: train accuracy
SVC_ZIPS ?= ../shared/data/svc2004/Task2.zip ../shared/data/svc2004/Sample.zip
train: .venv/train.installed
	$(BIN)/python -m penward.models.training $(SVC_ZIPS) --folds build/folds

accuracy: .venv/dev.installed
	$(BIN)/python -m benchmarks.accuracy $(SVC_ZIPS) --folds build/folds
