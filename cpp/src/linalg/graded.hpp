// The spectrum of columns whose units are so far apart that the long ones' rounding would swamp
// the short ones.
#pragma once

#include "linalg/eigenpairs.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

/// The eigenpairs of AᵀA that are above zero, `most` at the most. Each is as accurate as if every
/// column had been rounded to its own length.
Eigenpairs graded_eigenpairs(const ColMatrix& a, Index most, Threads& threads);

}  // namespace pcakit
