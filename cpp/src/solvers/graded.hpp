// The spectrum of columns whose units are so far apart that the long ones' rounding would swamp
// the short ones.
#pragma once

#include "algebra/eigenpairs.hpp"
#include "runtime/team.hpp"

namespace pcakit {

/// The eigenpairs of AᵀA that are above zero, `most` at the most. Each is as accurate as if every
/// column had been rounded to its own length.
Eigenpairs graded_eigenpairs(const Dense& a, Index most, Team& team);

}  // namespace pcakit
