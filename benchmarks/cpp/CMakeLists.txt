# The hand-written code gets the library's instruction set and optimisation level.
add_executable(pcakit_benchmark main.cpp by_hand.cpp)
pcakit_configure(pcakit_benchmark)
target_compile_options(pcakit_benchmark PRIVATE ${flags_library})
target_link_libraries(pcakit_benchmark PRIVATE pcakit::pcakit)
