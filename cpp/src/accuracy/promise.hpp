// The accuracy promise of docs/accuracy.md.
#pragma once

#include "linalg/eigenpairs.hpp"

namespace pcakit {

/// Floats get the floor of doubles too, since an eigenvalue lost in noise would have no axis.
struct Promise : Tolerance {
  /// A `tolerance` of 0 is the default. One too tight for floats gets the promise of doubles.
  static Promise of(bool float32_data, double tolerance = 0) {
    constexpr double kFloatResidual = 2e-5, kDoubleResidual = 1e-9;
    const bool floats = float32_data && (tolerance == 0 || tolerance >= kFloatResidual);
    const double residual = tolerance > 0 ? tolerance : floats ? kFloatResidual : kDoubleResidual;
    return {{floats ? 1e-4 : 1e-8, residual, tolerance == 0}, floats};
  }

  /// What the residual alone may be, which is more than allowance() where λ is small.
  double residual_allowance(double lambda, double largest) const {
    return 0.5 * (eigenvalue * lambda + (float32 ? 1e-6 : 1e-13) * largest);
  }

  bool float32;
};

}  // namespace pcakit
