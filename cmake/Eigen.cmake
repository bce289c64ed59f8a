# Defines Eigen3::Eigen: the parent project's, the headers in EIGEN3_INCLUDE_DIR, or the system's.
if(TARGET Eigen3::Eigen)
  return()
elseif(EIGEN3_INCLUDE_DIR)
  add_library(Eigen3::Eigen INTERFACE IMPORTED)
  target_include_directories(Eigen3::Eigen INTERFACE "${EIGEN3_INCLUDE_DIR}")
else()
  find_package(Eigen3 REQUIRED NO_MODULE) # no version: asking for 3.4 would reject 5
endif()
