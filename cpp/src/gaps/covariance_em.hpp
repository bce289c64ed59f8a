// EM for the mean and the whole covariance (Dempster, Laird and Rubin, 1977).
#pragma once

#include "gaps/shrinkage.hpp"
#include "gaps/survey.hpp"

namespace pcakit {

/// The mean and covariance are in the units of ObservedColumns::start, about its origin.
///
/// Gaps are filled under a shrunk covariance. The result is the expected scatter of the real rows
/// alone, so it has no shrinkage but through the fills.
class CovarianceEm {
 public:
  /// Runs to convergence, or throws NotConverged. The arguments must outlive it.
  CovarianceEm(const ObservedColumns& observed, const PassOverBatches& pass, double tolerance,
               Threads& threads);

  const Imputer& imputer() const { return imputer_; }
  Moments moments() const { return moments_of(last_, observed_.totals); }
  /// The same for the rows of one fold, which takes a pass.
  Moments fold_moments(Index fold, std::uint64_t seed) const;
  /// The part of each column's variance that is only expected, in units of that variance.
  Array unseen_share() const;
  /// How many complete rows would leave as much noise in a covariance of independent columns.
  double rows_like_noise() const;

 private:
  struct Estimate {
    Array mean;
    ColMatrix covariance;
  };
  /// Of the complete rows, given their values. Their scatter is the sum of the two matrices.
  struct Expectation {
    Array mean;
    ColMatrix filled, unseen;  // the scatter of the filled rows, and Σ C
  };
  /// The scatter about the origin with zeros in the gaps, and its sums.
  struct ZeroFilled {
    Array sums;
    ColMatrix scatter;
  };

  void step();
  Expectation expectation(const GapSums& sums, ZeroFilled& zero_filled) const;
  double held_out_error();
  void converge(double tolerance);
  bool is_safe(const Estimate& extrapolated) const;
  Moments moments_of(const Expectation& expected, Moments::Totals totals) const;

  const ObservedColumns& observed_;
  const PassOverBatches& pass_;
  Threads& threads_;
  const Index size_;
  const double rows_;
  Shrinkage shrinkage_;
  Estimate estimate_;
  Imputer imputer_;  // that the last step used
  Expectation last_;
  ZeroFilled zero_filled_;
};

}  // namespace pcakit
