// What applying any fitted model comes down to.
#pragma once

#include <memory>

#include "pcakit/data.hpp"

namespace pcakit {

/// A point held as an unevaluated sum, so that a large mean costs the deviations no digits.
struct Centre {
  Vector high;  ///< The nearest doubles.
  Vector low;   ///< What they leave out.
};

/// x ↦ weights·(x − centre) + bias, from p inputs to k outputs.
///
/// A map never changes, so threads may share it, and copies share its numbers. It keeps the weights
/// as apply() has packed them, so later calls are faster than the first.
class PCAKIT_API AffineMap {
 public:
  /// Throws InvalidInput if the sizes disagree.
  AffineMap(Centre centre, Matrix weights, Vector bias);
  AffineMap() : AffineMap({}, {}, {}) {}

  const Centre& centre() const;   ///< p
  const Matrix& weights() const;  ///< k × p
  const Vector& bias() const;     ///< k

  /// Maps each row of x (n × p) into a row of `out` (n × k), which must not overlap x. A row of
  /// weight 0 may hold anything, and so may its result. Other weights have no effect.
  void apply(const DataView& x, const Output& out, const Options& options = {},
             Weights weights = {}) const;

  /// Maps each row of x into a new n × k matrix.
  Matrix operator()(const DataView& x, const Options& options = {}) const;

  /// Maps one row of p numbers into k numbers, without allocating. Throws NonFinite.
  void apply_row(const double* x, double* out) const;
  void apply_row(const float* x, float* out) const;

 private:
  class Plan;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace pcakit
