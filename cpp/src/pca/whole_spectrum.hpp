// Every eigenpair of some data, for its rank or its pseudo-inverse.
#pragma once

#include "accuracy/rounding.hpp"
#include "pca/solve.hpp"

namespace pcakit {

/// The data must outlive it.
struct WholeSpectrum {
  WholeSpectrum(const WeightedData& x, Scaling scaling)
      : covariance(x, std::move(scaling), {x.cols(), Solver::covariance_eigh, Promise::of(false)}),
        decomposition(solve_eigenpairs(covariance, x.cols())) {}

  /// How many singular values are above `length`.
  Index count_above(double length) const {
    return (decomposition.pairs.values > square(length)).count();
  }

  Covariance covariance;
  Decomposition decomposition;
};

/// The rank rule of accuracy/rounding.hpp in full: the columns are scaled to errors of one length.
struct ErrorSpectrum : WholeSpectrum {
  ErrorSpectrum(const WeightedData& x, const Array& errors)
      : WholeSpectrum(x, {true, Rounding::kResolution / errors}) {}

  Index rank() const { return count_above(Rounding::kResolution); }
};

}  // namespace pcakit
