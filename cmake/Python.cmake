# One extension for each instruction set. pcakit/_core.py chooses among them at import.
find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module)

# The build requirement eigency carries Eigen's headers unchanged.
if(NOT EIGEN3_INCLUDE_DIR)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('eigency').submodule_search_locations[0] + '/eigen')"
    OUTPUT_VARIABLE EIGEN3_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/Eigen.cmake")

set(PCAKIT_VARIANTS native CACHE STRING
  "Instruction sets to build the extension for: a list, all, or native for this CPU's and the baseline")
set(variants ${PCAKIT_VARIANTS})
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" OR CMAKE_OSX_ARCHITECTURES MATCHES arm64)
  set(variants baseline)
elseif(variants STREQUAL all)
  set(variants avx512 avx2 baseline)
elseif(variants STREQUAL native)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -march=native -dM -E -x c++ /dev/null
                  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
  if(macros MATCHES __AVX512VL__)
    set(variants avx512 baseline)
  elseif(macros MATCHES __AVX2__)
    set(variants avx2 baseline)
  else()
    set(variants baseline)
  endif()
endif()
set(flags_avx2 -mavx2 -mfma -mbmi -mbmi2)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512bw -mavx512cd -mavx512dq -mavx512vl)

execute_process(COMMAND "${Python_EXECUTABLE}" -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 CONFIG REQUIRED)

set(bindings "${PROJECT_SOURCE_DIR}/cpp/bindings")
file(GLOB binding_sources CONFIGURE_DEPENDS "${bindings}/*.cpp")
list(REMOVE_ITEM binding_sources "${bindings}/cpu.cpp")
Python_add_library(_cpu MODULE WITH_SOABI "${bindings}/cpu.cpp")
pcakit_configure(_cpu)
install(TARGETS _cpu DESTINATION pcakit)

foreach(variant IN LISTS variants)
  pcakit_add_core(core_${variant} ${flags_${variant}})
  set(module _core_${variant})
  pybind11_add_module(${module} NO_EXTRAS ${binding_sources})
  pcakit_configure(${module})
  target_compile_options(${module} PRIVATE -O2)
  target_compile_definitions(${module} PRIVATE PCAKIT_MODULE=${module})
  set_target_properties(${module} PROPERTIES UNITY_BUILD ${PCAKIT_UNITY})
  target_link_libraries(${module} PRIVATE core_${variant})
  install(TARGETS ${module} DESTINATION pcakit)
endforeach()

if(SKBUILD)
  install(FILES "${EIGEN3_INCLUDE_DIR}/COPYING.MPL2" "${EIGEN3_INCLUDE_DIR}/COPYING.README"
                "${EIGEN3_INCLUDE_DIR}/COPYING.BSD" "${EIGEN3_INCLUDE_DIR}/COPYING.APACHE"
          DESTINATION "${SKBUILD_METADATA_DIR}/licenses/eigen")
endif()
