// A copy of a design that is laid out for the thousands of passes of an iteration.
#pragma once

#include "regression/design_rows.hpp"

namespace pcakit {

/// Two problems are solved at once, one in each lane. The second costs next to nothing, since the
/// time goes on finding each entry's place.
using Pair = Vec<double, 2>;
using Pairs = std::vector<Pair>;

/// The matrix B = √w·(X − centre)·diag(units), on some of the columns. It is centred implicitly.
class PackedRows {
 public:
  /// `columns` ascend, and `units` has a number for each. `data` has the weights of `rows`.
  PackedRows(const DesignRows& rows, const WeightedData& data, const std::vector<Index>& columns,
             const Array& units);

  Index rows() const { return rows_; }
  Index cols() const { return offset_.size(); }

  /// Of the residual r = y − B·x.
  struct Sums {
    Pair squares;  ///< Σ r²
    Pair sum;      ///< Σ √w·r
  };

  /// One pass, which sets `gradient` to Bᵀ·r. y has a weighted number for each row, or is empty for
  /// zero. If `exactly`, the long sums carry their rounding errors, which takes twice as long.
  Sums descend(const Pairs& x, const Pairs& y, bool exactly, Pairs& gradient);

 private:
  /// A row reads x and adds to the gradient in the same columns, so they share a cache line.
  struct alignas(2 * sizeof(Pair)) Cell {
    Pair x, gradient;
  };

  /// A chunk of rows, with its own sums.
  struct Part {
    std::vector<double> values, roots;
    std::vector<std::uint32_t> indices, sizes;
    std::vector<Cell> cells;
    Pairs lost;  // what the gradient has rounded away
    Pair squares;
    DoubleDouble<Pair> sum;
  };

  template <bool Exactly>
  static void sweep(Part& part, const Pair* y, Pair at_centre);

  Threads& threads_;
  Index rows_;
  Array offset_;
  Chunks chunks_;
  std::vector<Part> parts_;
};

}  // namespace pcakit
