# A parent project that builds pcakit itself: a portable library, under a program for this CPU.
cmake_minimum_required(VERSION 3.21)
project(embedded LANGUAGES CXX)

set(checkout "${PROJECT_SOURCE_DIR}/../../..")
set(PCAKIT_PORTABLE ON)
include(FetchContent)
FetchContent_Declare(pcakit SOURCE_DIR "${checkout}")
FetchContent_MakeAvailable(pcakit)

add_executable(example "${checkout}/examples/cpp/main.cpp")
target_link_libraries(example PRIVATE pcakit::pcakit)
target_compile_options(example PRIVATE -march=native -fsanitize=address)
target_link_options(example PRIVATE -fsanitize=address)
