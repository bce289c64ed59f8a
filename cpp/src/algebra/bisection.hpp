// A few eigenpairs of a tridiagonal matrix.
#pragma once

#include <optional>

#include "algebra/eigenpairs.hpp"

namespace pcakit {

/// The `count` largest eigenpairs of the symmetric matrix with this diagonal and these links beside
/// it, whose norm is near 1. Nothing if they lie too close together to be found one by one.
std::optional<Eigenpairs> leading_by_bisection(const Array& diagonal, const Array& links,
                                               Index count);

}  // namespace pcakit
