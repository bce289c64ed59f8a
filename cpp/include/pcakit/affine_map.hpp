// What applying any fitted model comes down to.
#pragma once

#include "pcakit/data.hpp"

namespace pcakit {

/// A point held as an unevaluated sum, so that a large mean costs the deviations no digits.
struct Centre {
  Vector high;  ///< The nearest doubles.
  Vector low;   ///< What they leave out.
};

/// x ↦ weights·(x − centre) + bias, from p inputs to k outputs. Safe to share between threads.
struct PCAKIT_API AffineMap {
  Centre centre;   ///< p
  Matrix weights;  ///< k × p
  Vector bias;     ///< k

  /// Maps each row of x (n × p) into a row of `out` (n × k), which must not overlap x.
  void apply(const DataView& x, const Output& out, const Options& options = {}) const;

  /// Maps each row of x into a new n × k matrix.
  Matrix operator()(const DataView& x, const Options& options = {}) const;

  /// Maps one row of p numbers into k numbers, without allocating. Throws NonFinite.
  void apply_row(const double* x, double* out) const;
  void apply_row(const float* x, float* out) const;
};

}  // namespace pcakit
