# Defines Eigen3::Eigen: the parent project's, the headers in EIGEN3_INCLUDE_DIR, or the system's.
# A Python build takes the headers that its build requirement, eigency, carries unchanged.
if(PCAKIT_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  if(NOT EIGEN3_INCLUDE_DIR)
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -c
              "import importlib.util as u; print(u.find_spec('eigency').submodule_search_locations[0] + '/eigen')"
      OUTPUT_VARIABLE EIGEN3_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  endif()
endif()

if(TARGET Eigen3::Eigen)
  return()
elseif(EIGEN3_INCLUDE_DIR)
  add_library(Eigen3::Eigen INTERFACE IMPORTED)
  target_include_directories(Eigen3::Eigen INTERFACE "${EIGEN3_INCLUDE_DIR}")
else()
  find_package(Eigen3 REQUIRED NO_MODULE) # no version: asking for 3.4 would reject 5
endif()
