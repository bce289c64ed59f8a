// Power iteration with deflation.
#pragma once

#include <optional>

#include "algebra/eigenpairs.hpp"
#include "runtime/team.hpp"

namespace pcakit {

/// The `count` largest eigenpairs, or nothing if two eigenvalues are too close to separate.
std::optional<Eigenpairs> power_iteration(const SymmetricOperator& c, Index count, Random& random,
                                          Team& team);

}  // namespace pcakit
