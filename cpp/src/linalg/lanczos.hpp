// Block Lanczos with thick restarts and deflation.
#pragma once

#include <optional>

#include "linalg/eigenpairs.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

struct LanczosResult {
  /// Fewer than were asked for if the rest are zero, or if the operator is `too_coarse` for them.
  Eigenpairs pairs;
  bool too_coarse = false;
  double residual = 0;      ///< The largest.
  double rest_squares = 0;  ///< An estimate of Σ λ² over the other eigenvalues.
};

/// The `count` largest eigenpairs, with every copy of a repeated eigenvalue; or nothing, if they
/// would cost more than `budget` multiply-adds. Holds lanczos_basis() vectors at most.
std::optional<LanczosResult> lanczos(const SymmetricOperator& c, Index count,
                                     const Tolerance& tolerance, double budget, Random& random,
                                     Threads& threads);

/// What a decaying spectrum costs, in multiply-adds. A flat one costs several times more.
double lanczos_cost(const SymmetricOperator& c, Index count, const Tolerance& tolerance);

}  // namespace pcakit
