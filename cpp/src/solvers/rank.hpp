// The rank rule of data/rounding.hpp, applied in full.
#pragma once

#include "data/rounding.hpp"
#include "solvers/spectrum.hpp"

namespace pcakit {

/// Every eigenpair of the data, for a rank or a pseudo-inverse. The sample must outlive it.
struct WholeSpectrum {
  WholeSpectrum(const Sample& x, bool scale, Array factors)
      : spectrum(x, {std::min(x.rows(), x.cols()),
                     scale,
                     Solver::covariance_eigh,
                     {false},
                     0,
                     std::move(factors)}),
        decomposition(spectrum.leading(std::min(x.rows(), x.cols()))) {}

  /// How many singular values are above `length`.
  Index count_above(double length) const {
    return (decomposition.pairs.values > square(length)).count();
  }

  Spectrum spectrum;
  Decomposition decomposition;
};

/// Of the data with each column scaled so that its error has the same length.
struct ErrorSpectrum : WholeSpectrum {
  ErrorSpectrum(const Sample& x, const Array& errors)
      : WholeSpectrum(x, true, Rounding::kResolution / errors) {}

  Index rank() const { return count_above(Rounding::kResolution); }
};

}  // namespace pcakit
