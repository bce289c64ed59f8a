// The linear dependences among some columns, and what follows from them.
#pragma once

#include <vector>

#include "pcakit/least_squares.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

/// How many random vectors are kept from a null space. Almost surely one would do.
constexpr Index kNullDirections = 8;

/// X[others] = X[basis]·coefficients, in the data's units.
struct Relations {
  std::vector<Index> basis, others;
  ColMatrix coefficients;

  /// Only these relations, and only the basis columns that take part in them.
  Relations select(const std::vector<Index>& kept) const;

  /// The shortest solution with the same X·β, for each column β of `basic`, a basic solution.
  ColMatrix shortest(ColMatrix basic, Threads& threads) const;
};

/// Sets `null_directions` and `ties_intercept`, and adds the constant columns to `dependent`.
///
/// Each column of `null` is a combination of the design's columns, scaled to length 1, that is
/// zero. `errors` are those of Rounding, and `totals` start with those of these columns.
void describe_null_space(const ColMatrix& null, const Array& errors, const Moments::Totals& totals,
                         bool centred, Design& design);

}  // namespace pcakit
