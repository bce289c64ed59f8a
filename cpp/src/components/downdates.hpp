// What leaving out one row does to the regression on all of them.
//
// In the basis of the principal components the scatter is Λ, and the scores' products with the
// targets are G. Take a row with scores t, targets y and weight w, out of a total weight W. It lies
// f·t from the mean of the others, for f = W / (W − w). Without it the scatter is Λ − z·zᵀ and the
// products are G − z·ηᵀ, for z = √(w·f)·t and η = √(w·f)·y.
#pragma once

#include <functional>

#include "pcakit/leave_one_out.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

/// A row is doubtful if its downdate magnifies rounding errors by more than this.
constexpr double kMostDowndateGrowth = 1e4;

/// The regression on all rows, in units that bring the weights and the scores near 1.
struct AllRows {
  /// Throws InvalidInput unless the arguments are as leave_one_out() asks. They must outlive this.
  AllRows(const Matrix& scores, const Matrix& targets, const Vector& weights, Index k,
          Threads& threads);

  /// Calls solve(i, threads) for each row. It fills in row i of `out`, using only the threads that
  /// it is given, and returns whether that can be trusted. `cost` is that of one row.
  void leave_each_out(const std::function<bool(Index, Threads&)>& solve, double cost,
                      LeaveOneOut& out, Threads& threads) const;

  double reach(Index i) const { return 1 / (1 - shares[i]); }                    ///< f
  double root_weight(Index i) const { return std::sqrt(shares[i] * reach(i)); }  ///< √(w·f)

  const Matrix &scores, &targets;
  Array shares;        ///< w / W
  double unit = 1;     ///< What the scores are multiplied by.
  Array squares;       ///< Λ
  ColMatrix products;  ///< G
};

}  // namespace pcakit
