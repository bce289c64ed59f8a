// Least squares by conjugate gradients on the normal equations, with iterative refinement.
#pragma once

#include "regression/packed_rows.hpp"

namespace pcakit {

/// Minimises ‖y − B·x‖. Each step lies in the span of B's rows, so x keeps its part in the null
/// space: from zero it reaches the shortest solution, and with y = 0 it reaches that part.
class ConjugateGradients {
 public:
  /// B's columns must be no longer than about 1. A gradient of under `rounding` times the residual
  /// counts as zero, since changing B by that much would make it so.
  ConjugateGradients(PackedRows& b, double rounding) : b_(b), rounding_(rounding) {}

  /// These are measured in the data, at the final x.
  struct Result {
    bool converged;
    Pair residual;      ///< ‖r‖
    Pair residual_sum;  ///< Σ √w·r
    Pair gradient;      ///< ‖Bᵀ·r‖
  };

  /// Improves x to ten digits, or as far as rounding allows. y is as for PackedRows::descend().
  Result minimise(const Pairs& y, Pairs& x);

  Index steps() const { return steps_; }

 private:
  /// Solves BᵀB·step = gradient until what is left of that is under `goal`, or is only rounding.
  /// Returns false if it runs out of steps.
  bool solve(Pairs gradient, Pair goal, Pairs& step);

  PackedRows& b_;
  const double rounding_;
  Index steps_ = 0;
  // The extreme eigenvalues of BᵀB, other than 0, that the steps have shown so far.
  double lowest_ = kInfinity, highest_ = 0;
};

}  // namespace pcakit
