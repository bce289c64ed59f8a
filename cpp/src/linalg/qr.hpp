// Householder QR with column pivoting.
#pragma once

#include <vector>

#include "runtime/threads.hpp"

namespace pcakit {

/// A[rows, columns] = Q·R, taking the longest remaining column next, and in it the largest entry.
/// Each row then keeps its own accuracy, however much the rows differ in scale (Powell and Reid).
class PivotedQr {
 public:
  /// Stops after `steps` columns. If `errors` are given, what is left of a column counts as zero
  /// once it is no longer than its error, and the steps end when nothing is left.
  PivotedQr(const ColMatrix& a, Index steps, Threads& threads, Array errors = {});

  /// Rᵀ, with a column for each step, and its rows in the order of the columns of A.
  ColMatrix transposed_factor() const;

  /// The columns of A in the order in which they were taken.
  const std::vector<Index>& columns() const { return columns_; }

  // These need a step for every column.
  /// The x that minimises ‖A·x − b‖, for each column b.
  ColMatrix least_squares(const ColMatrix& b) const;
  /// The shortest x with Aᵀ·x = c, for each column c.
  ColMatrix shortest(const ColMatrix& c) const;

 private:
  /// Multiplies by Q or its transpose.
  void rotate(ColMatrix& b, bool transposed) const;
  void reflect(Index step, Eigen::Ref<Eigen::VectorXd> x) const;

  Threads& threads_;
  std::vector<Index> rows_, columns_;
  ColMatrix factors_;  // R, and under it each reflector v without its leading 1
  Array taus_;         // a reflection is I − τ·v·vᵀ
};

}  // namespace pcakit
