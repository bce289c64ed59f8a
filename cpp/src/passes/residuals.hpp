// Least-squares residuals in twice the working precision.
#pragma once

#include "data/sample.hpp"

namespace pcakit {

/// A number held as an unevaluated sum of two doubles.
struct Twofold {
  PCAKIT_INLINE void add(double x) {
    const TwoSum next(high, x);
    high = next.sum, low += next.error;
  }
  PCAKIT_INLINE void add(const Twofold& x) { add(x.high), low += x.low; }
  PCAKIT_INLINE void add_product(double x, const Twofold& y) {
    const double product = x * y.high;
    add(product);
    low += std::fma(x, y.high, -product) + x * y.low;
  }
  double value() const { return high + low; }

  double high = 0, low = 0;
};

/// Sums over the rows, where r = y − intercept − x·β.
struct ResidualSums {
  std::vector<Twofold> gradient;  ///< Σ w·r·x
  Twofold sum;                    ///< Σ w·r
  double squares = 0;             ///< Σ w·r²
};

/// One pass over the dense sample [X | Y], as stored: centring would round it. X has as many
/// columns as β, and y is column `target`.
ResidualSums residual_sums(const Sample& sample, Index target, const std::vector<Twofold>& beta,
                           Twofold intercept);

}  // namespace pcakit
