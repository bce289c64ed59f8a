# Checks of the C++ library and of the packages. Each has its own directory under build/.
# Compilers, sanitizers and emulators come from Debian's packages, installed when missing.
.PHONY: check-library check-embedded check-sanitizers check-address check-narrow check-thread fuzz check-aarch64 \
        check-package check-wheel check-git check-sdist bench-cpp

EIGEN5 = $$($(BIN)/python -c "import eigency; print(eigency.__path__[0])")/eigen
FUZZ_SECONDS ?= 40

# $(call build,DIRECTORY,TARGETS,OPTIONS)
define build
$(BIN)/cmake -S . -B build/$(1) -G Ninja --log-level=WARNING -DPCAKIT_WERROR=ON -DPCAKIT_TESTS=ON $(3)
$(BIN)/cmake --build build/$(1) --parallel $$(nproc) --target $(2)
endef

# No build type, so that Eigen's assertions stay on. The first has Eigen 5, the others 3.4.
# Eigen 5's product for AVX-512 offsets a null pointer, which it only prefetches.
SANITIZED = -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=None
ADDRESS = $(SANITIZED) -DEIGEN3_INCLUDE_DIR=$(EIGEN5) -DPCAKIT_FUZZERS=ON \
  -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -DPCAKIT_WIDE_TILES -fsanitize=address,undefined \
  -DEIGEN_USE_AVX512_GEMM_KERNELS=0 \
  -fno-sanitize-recover=all -fsanitize-coverage=inline-8bit-counters,pc-table"
# The narrowest vectors, whose tiles are taller than a vector is wide.
NARROW = $(SANITIZED) -DPCAKIT_PORTABLE=ON -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -fsanitize=address"
THREAD = $(SANITIZED) -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -fsanitize=thread"
LIBRARY = -DPCAKIT_LAPACK=ON -DPCAKIT_BENCHMARK=ON
AARCH64 = -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DEIGEN3_INCLUDE_DIR=/usr/include/eigen3

# The library's tests, its exported symbols, and the example against an installed copy.
check-library: dev
	tools/require.sh libeigen3-dev liblapack-dev
	$(call build,library,pcakit tests_library,$(LIBRARY))
	build/library/cpp/tests/tests_library
	tools/check_library.sh build/library

# pcakit as a part of another CMake project. Unoptimised, so that no inline function is folded away.
check-embedded: .venv/demo.done
	$(BIN)/cmake -S cpp/tests/embedded -B build/embedded -G Ninja --log-level=WARNING \
	  -DCMAKE_BUILD_TYPE=None -DEIGEN3_INCLUDE_DIR=$(EIGEN5)
	$(BIN)/cmake --build build/embedded --parallel $$(nproc)
	build/embedded/example

bench-cpp: .venv/demo.done
	tools/require.sh libeigen3-dev liblapack-dev
	$(call build,library,pcakit_benchmark,$(LIBRARY))
	build/library/benchmarks/cpp/pcakit_benchmark $(ARGS)

check-sanitizers: check-address check-narrow check-thread

check-address: .venv/demo.done
	tools/require.sh clang libclang-rt-dev
	$(call build,address,tests_library,$(ADDRESS))
	build/address/cpp/tests/tests_library

check-narrow: .venv/demo.done
	tools/require.sh clang libclang-rt-dev libeigen3-dev
	$(call build,narrow,tests_library,$(NARROW))
	build/narrow/cpp/tests/tests_library

check-thread: .venv/demo.done
	tools/require.sh clang libclang-rt-dev libeigen3-dev
	$(call build,thread,tests_library,$(THREAD))
	build/thread/cpp/tests/tests_library

fuzz: .venv/demo.done
	tools/require.sh clang libclang-rt-dev
	$(call build,address,fuzz_archive fuzz_sparse,$(ADDRESS))
	cd build/address/cpp/tests && for name in archive sparse; do \
	  mkdir -p corpus_$$name && \
	  ./fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -timeout=10 -max_len=200 -len_control=0 \
	    -verbosity=0 -print_funcs=0 -print_final_stats=1 corpus_$$name || exit; \
	done

check-aarch64: .venv/demo.done
	tools/require.sh g++-aarch64-linux-gnu qemu-user libeigen3-dev
	$(call build,aarch64,tests_library,$(AARCH64))
	qemu-aarch64 -L /usr/aarch64-linux-gnu build/aarch64/cpp/tests/tests_library

# These install into a clean environment and run the main job. First, `pip install .` as the README has it.
check-package:
	tools/check_package.sh source $(PYTHON)

# A wheel from the sdist, on the oldest dependencies that we declare and on emulated older CPUs.
check-wheel:
	tools/require.sh qemu-user
	tools/check_package.sh wheel $(PYTHON)

# The last commit through git, on the newest dependencies.
check-git:
	tools/check_package.sh git $(PYTHON)

# The sdist, as pip builds it where no wheel fits.
check-sdist:
	tools/check_package.sh sdist $(PYTHON)
