// Least squares with more columns than rows, which never forms a p × p matrix.
#pragma once

#include "pca/whole_spectrum.hpp"
#include "pcakit/least_squares.hpp"

namespace pcakit {

/// Solves A·β = y for the shortest β, where A is the matrix of a spectrum, cut to a rank.
class PseudoInverse {
 public:
  /// With `with_root`, root() is there even if solving would not need it.
  PseudoInverse(const WholeSpectrum& whole, Index rank, bool with_root);

  const Covariance& covariance() const { return c_; }
  ColMatrix solve(const ColMatrix& y) const;
  /// H such that A·H has orthonormal columns. It has none itself unless it was needed.
  const ColMatrix& root() const { return root_; }

 private:
  const Covariance& c_;
  ColMatrix basis_;  // of the span of A's columns
  Array values_;
  ColMatrix root_;
};

/// The rank and the solutions of wide data. Every argument must outlive it.
class WideDesign {
 public:
  /// `needs_root` asks for Design::inverse_root whatever it costs.
  WideDesign(const WeightedData& x, const Moments::Totals& totals, const Rounding& rounding,
             bool centred, bool needs_root);

  struct Solution {
    ColMatrix coefficients;  ///< p × t, in the data's units.
    Array residuals;         ///< Their lengths.
    Array rounding;          ///< What the columns' errors can add to those.
  };

  /// For targets of length 1, centred and weighted as X is: the shortest solution that fits.
  Solution solve(const ColMatrix& y) const;
  Design design() const;
  double condition() const;

 private:
  Solution solve_with(const PseudoInverse& inverse, const ColMatrix& y) const;
  const WholeSpectrum& balanced() const { return by_errors_ ? *by_errors_ : in_data_units_; }

  const Moments::Totals& totals_;
  const bool centred_;
  const Array lengths_;
  Array errors_;
  Index rank_;
  // The shortest solution is in the data's units. All else needs columns with errors of about the
  // same length, which takes a second spectrum if the first does not have them.
  WholeSpectrum in_data_units_;
  std::optional<ErrorSpectrum> by_errors_;
  std::optional<PseudoInverse> inverse_;  // of balanced()
  bool keeps_root_;
};

}  // namespace pcakit
