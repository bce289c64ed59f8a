include("${CMAKE_CURRENT_LIST_DIR}/Eigen.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/pcakit-targets.cmake")
