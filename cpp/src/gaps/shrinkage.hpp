// Keeping a covariance of few rows from overfitting the fills.
#pragma once

#include "pcakit/gaps.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

/// Adds pseudo-rows to a covariance of standardised columns. The first has independent columns,
/// which keeps the sum invertible. Any others have only the factors that stand clear of the noise.
class Shrinkage {
 public:
  /// `counts` are the rows in which each column has a value, of `rows` in all.
  Shrinkage(double rows, Array counts) : rows_(rows), counts_(std::move(counts)) {}

  /// The pseudo-rows' share of all rows.
  double share() const;
  /// That of the first alone, which is the least variance in any direction.
  double floor() const;

  /// Tries a quarter as many pseudo-rows each time, down to 1, for as long as error() does not
  /// rise. Of numbers that predict about as well, the smallest biases the covariance least.
  void choose(const std::function<double()>& error);

  /// The inverse of the covariance with the pseudo-rows.
  ColMatrix precision(const ColMatrix& covariance, Threads& threads);

  /// Under that precision, the squared error of predicting each observed cell from the rest of its
  /// row, had the row not been in the fit. The scatter is that of the `filled` rows, plus `unseen`.
  double held_out_error(const ColMatrix& precision, const ColMatrix& filled,
                        const ColMatrix& unseen, Threads& threads) const;

 private:
  double rows_for_regression() const;
  ColMatrix factor_model(const ColMatrix& covariance, Threads& threads);

  double rows_;
  Array counts_;
  double pseudo_rows_ = 1;
  double factors_ = 0;  // in the last factor model
};

/// Gives `model` this precision of its z, and the units in which the diagonal is 1.
void set_precision(Imputer& model, ColMatrix precision);

}  // namespace pcakit
