// Power iteration with deflation.
#pragma once

#include <optional>

#include "linalg/eigenpairs.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

/// The `count` largest eigenpairs, or nothing if two eigenvalues are too close to separate.
std::optional<Eigenpairs> power_iteration(const SymmetricOperator& c, Index count, Random& random,
                                          Threads& threads);

}  // namespace pcakit
