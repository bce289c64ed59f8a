cmake_minimum_required(VERSION 3.21)
project(pcakit_example LANGUAGES CXX)

find_package(pcakit 0.1 REQUIRED)
add_executable(example main.cpp)
target_link_libraries(example PRIVATE pcakit::pcakit)
