# Every target sets up what it needs, in .venv and build. docs/contributing.md describes them.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
BUILD := build/dev
export PATH := $(BIN):$(PATH)

# The builds of the extension that this CPU can run, fastest first.
VARIANTS = $$($(BIN)/python -c "import sys; sys.path.append('python/pcakit'); import _cpu; print(_cpu.variants)")
CPP_FILES = $(shell find cpp benchmarks examples -name '*.cpp' -o -name '*.hpp')

.PHONY: demo test test-torch test-others dev variants lint format bench bench-scaling bench-wide bench-disk bench-cores bench-cv sweep sweep-avx2

demo: dev
	$(BIN)/python examples/demo.py

# $(call run_tests,VARIANT). pytest-benchmark would warn that it cannot time under xdist.
run_tests = $(BUILD)/cpp/tests/tests_$(1) && \
  PCAKIT_ISA=$(1) $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal -p no:benchmark $(ARGS)

test: .venv/test.done dev
	set -- $(VARIANTS); $(BIN)/cmake --build $(BUILD) --target tests_$$1 && $(call run_tests,$$1)

test-torch: .venv/torch.done dev
	$(BIN)/python -m pytest -q -p no:benchmark tests/test_tensors.py $(ARGS)

# Compiles every variant, and tests the others that this CPU can run.
test-others: .venv/test.done variants
	set -- $(VARIANTS); shift; for isa; do $(call run_tests,$$isa) || exit; done

# The edit-and-test loop: rebuilds what changed, for the one variant that `import pcakit` picks.
dev: $(BUILD)/build.ninja
	$(BIN)/cmake --build $(BUILD) --target _cpu
	set -- $(VARIANTS); $(BIN)/cmake --build $(BUILD) --target _core_$$1

variants: dev
	$(BIN)/cmake --build $(BUILD)

bench: .venv/test.done dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m pytest -q benchmarks $(ARGS)

bench-scaling: .venv/test.done dev
	$(BIN)/python benchmarks/scaling.py $(ARGS)

bench-cv: .venv/test.done dev
	$(BIN)/python -m pip install --quiet ikpls
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/cross_validation.py $(ARGS)

bench-wide: .venv/test.done dev
	$(BIN)/python benchmarks/wide_files.py $(ARGS)

bench-disk: .venv/test.done dev
	$(BIN)/python benchmarks/on_disk.py build $(ARGS)

bench-cores: .venv/test.done dev
	$(BIN)/python benchmarks/many_cores.py $(ARGS)

sweep: .venv/test.done dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/sweep.py $(ARGS)

# On a CPU with wider vectors: the AVX2 build against peers held to AVX2.
sweep-avx2: .venv/test.done variants
	env -u OPENBLAS_L2_SIZE PCAKIT_ISA=avx2 OPENBLAS_CORETYPE=Haswell AOCL_DA_ARCH=zen3 FAISS_OPT_LEVEL=AVX2 \
	  NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR" $(BIN)/python benchmarks/sweep.py $(ARGS)

lint: .venv/test.done .venv/lint.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)

format: .venv/lint.done
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CPP_FILES)

$(BUILD)/build.ninja: Makefile | .venv/demo.done
	$(BIN)/cmake -S . -B $(BUILD) -G Ninja -DPCAKIT_PYTHON=ON -DPCAKIT_TESTS=ON \
	  -DPCAKIT_VARIANTS=all $(if $(CI),-DPCAKIT_WERROR=ON) -DPython_EXECUTABLE=$(BIN)/python \
	  -DCMAKE_LIBRARY_OUTPUT_DIRECTORY=$(CURDIR)/python/pcakit
	touch $@

.venv/%.done: pyproject.toml | .venv/ready
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

.venv/ready:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	echo $(CURDIR)/python > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/pcakit.pth"
	touch $@

-include tools/checks.mk
