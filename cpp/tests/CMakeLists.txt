file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)

# The tests link the core's object files, because the library hides the internals that they reach.
function(pcakit_add_test_program target core)
  add_executable(${target} ${ARGN})
  pcakit_configure(${target})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/cpp/src" .)
  target_compile_options(${target} PRIVATE -O1) # compiling costs more than running
  target_link_libraries(${target} PRIVATE ${core})
endfunction()

function(pcakit_add_tests name core)
  pcakit_add_test_program(tests_${name} ${core} ${test_sources})
  set_target_properties(tests_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  # allocations.cpp stands in front of these. _Znwm and _Znam are operator new and new[].
  target_link_options(tests_${name} PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=_Znwm,--wrap=_Znam)
  add_test(NAME ${name} COMMAND tests_${name})
endfunction()

if(PCAKIT_PYTHON)
  foreach(variant IN LISTS variants)
    pcakit_add_tests(${variant} core_${variant})
  endforeach()
  return()
endif()

pcakit_add_tests(library pcakit_core)
if(PCAKIT_FUZZERS)
  foreach(name archive sparse)
    pcakit_add_test_program(fuzz_${name} pcakit_core fuzz/${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
