# pcakit::pcakit, for add_subdirectory and, once installed, for find_package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include("${CMAKE_CURRENT_LIST_DIR}/Eigen.cmake")

# On aarch64 the portable build already has all of the vector instructions that we use.
set(flags_library "")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT PCAKIT_PORTABLE
   AND NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-march=")
  set(flags_library -march=native)
endif()
pcakit_add_core(pcakit_core ${flags_library})
if(PCAKIT_LAPACK)
  find_package(LAPACK REQUIRED)
  target_compile_definitions(pcakit_core PUBLIC PCAKIT_LINKED_LAPACK)
  target_link_libraries(pcakit_core PUBLIC LAPACK::LAPACK)
endif()

# Always shared: a static link would merge our copies of Eigen's inline functions with the
# program's, which may have been compiled for another instruction set and another allocator.
add_library(pcakit SHARED)
add_library(pcakit::pcakit ALIAS pcakit)
target_compile_features(pcakit PUBLIC cxx_std_17)
target_include_directories(pcakit INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>")
target_link_libraries(pcakit PUBLIC Eigen3::Eigen PRIVATE pcakit_core)
# Before 1.0, any minor release may change the binary interface.
set_target_properties(pcakit PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(NOT APPLE)
  set(exports "${CMAKE_CURRENT_LIST_DIR}/exports.map")
  target_link_options(pcakit PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(pcakit PROPERTIES LINK_DEPENDS "${exports}")
endif()

# A parent project needs only the library itself beside its installed programs.
if(NOT PROJECT_IS_TOP_LEVEL)
  install(TARGETS pcakit LIBRARY NAMELINK_SKIP)
  return()
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/pcakit")
install(TARGETS pcakit EXPORT pcakit-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY cpp/include/pcakit TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT pcakit-targets NAMESPACE pcakit:: DESTINATION "${package_dir}")
write_basic_package_version_file(pcakit-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/pcakit-config.cmake cmake/Eigen.cmake
              "${PROJECT_BINARY_DIR}/pcakit-config-version.cmake" DESTINATION "${package_dir}")
