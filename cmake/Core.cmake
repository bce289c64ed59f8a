file(GLOB_RECURSE PCAKIT_SOURCES CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cpp/src/*.cpp")

# Each layer is one piece of a unity build.
foreach(source IN LISTS PCAKIT_SOURCES)
  string(REGEX MATCH "cpp/src/([a-z]+)/[a-z_0-9/]+\\.cpp$" path "${source}")
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${CMAKE_MATCH_1}")
endforeach()

# Error-free sums need each product rounded as written.
set(PCAKIT_UNFUSED_SOURCES "${PROJECT_SOURCE_DIR}/cpp/src/regression/residuals.cpp"
                           "${PROJECT_SOURCE_DIR}/cpp/src/regression/refinement.cpp")
set_source_files_properties(${PCAKIT_UNFUSED_SOURCES} PROPERTIES
  COMPILE_OPTIONS -ffp-contract=off SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)

# The options that all of our own C++ is compiled with.
function(pcakit_configure target)
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-psabi $<$<BOOL:${PCAKIT_WERROR}>:-Werror>
    # GCC sees through Eigen's and its own intrinsics' deliberately undefined values. Clang checks ours.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>
    # GCC 12 loses track of where an inlined vector starts. The address sanitizer checks this.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-free-nonheap-object>)
  # Hidden symbols keep our copies of Eigen's inline functions apart from anyone else's.
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON POSITION_INDEPENDENT_CODE ON)
endfunction()

# The core's object files, for the instruction set that the remaining arguments select. Whatever
# links them shares Eigen's inline functions with them, and so inherits those flags.
function(pcakit_add_core target)
  add_library(${target} OBJECT ${PCAKIT_SOURCES})
  pcakit_configure(${target})
  target_include_directories(${target}
    PUBLIC "${PROJECT_SOURCE_DIR}/cpp/include" PRIVATE "${PROJECT_SOURCE_DIR}/cpp/src")
  # Accuracy rests on IEEE arithmetic, and speed on the optimiser, whatever a parent project uses.
  target_compile_options(${target} PRIVATE -fno-fast-math -fno-math-errno -fno-trapping-math
    -ffp-contract=fast $<$<CONFIG:>:-O3 -DNDEBUG> PUBLIC ${ARGN})
  # The kernel has no register to spare. Tuned for Zen, GCC loads its operands again for each use,
  # and some tunings split its multiply-adds.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_compile_options(${target} PRIVATE -mtune=generic --param=avoid-fma-max-bits=0)
  endif()
  # With AVX-512, Eigen's fast square root is inexact, so that bits would depend on where an array
  # lies. Eigen 5's triangular solver for it writes to an allocation without checking it.
  target_compile_definitions(${target} PRIVATE EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY
                                       PUBLIC EIGEN_FAST_MATH=0 EIGEN_USE_AVX512_TRSM_KERNELS=0)
  # A build from scratch is fastest in a few pieces, and one that is repeated in many.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PCAKIT_UNITY} UNITY_BUILD_MODE GROUP)
  if(NOT PCAKIT_UNITY)
    target_precompile_headers(${target} PRIVATE <Eigen/Core> <Eigen/SparseCore>)
  endif()
  target_link_libraries(${target} PUBLIC Eigen3::Eigen Threads::Threads)
endfunction()
