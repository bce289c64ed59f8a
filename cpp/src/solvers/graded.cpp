#include "solvers/graded.hpp"

#include "algebra/eigh.hpp"
#include "algebra/products.hpp"
#include "data/rounding.hpp"
#include "passes/operand.hpp"
#include "solvers/orthonormal.hpp"

namespace pcakit {

// Deflation of the data itself. Each round takes the eigenvalues near the largest, and projects
// their scores out of every column. A column of which only rounding is left becomes exactly zero,
// which uncovers the shorter ones.
Eigenpairs graded_eigenpairs(Dense a, Index most, Team& team) {
  constexpr double kNearLargest = 1e-6;  // such eigenvalues have ten digits
  constexpr double kShortest = 1e-150;   // whose square is still a number
  const Array floors = (Rounding::kResolution * column_lengths(a)).max(kShortest);
  const bool wide = a.rows() < a.cols();
  Eigenpairs found{Array(most), Dense(a.cols(), most)};
  Index count = 0;
  while (count < most) {
    const Array lengths = column_lengths(a);
    a *= (lengths > floors).cast<double>().matrix().asDiagonal();
    if (!(lengths > floors).any()) break;

    const Dense small = MatrixOperand(wide ? DataView(a.transpose()) : DataView(a), team)
                            ->scatter(Precision::full)
                            .matrix;
    const NonzeroEigenproblem problem(small, team);
    const Array values = problem.solve(0).values;
    const Index taken = std::min((values > kNearLargest * values[0]).count(), most - count);
    const Array shrink = values.head(taken).rsqrt();
    Dense scores = problem.solve(taken).vectors;
    if (!wide) scores = product(a, scores * shrink.matrix().asDiagonal(), team);
    orthonormalise(scores, team, 0);

    const Dense parts = inner_product(scores, a, team);
    found.values.segment(count, taken) = values.head(taken);
    found.vectors.middleCols(count, taken) = parts.transpose() * shrink.matrix().asDiagonal();
    count += taken;
    a -= product(scores, parts, team);
    a -= product(scores, inner_product(scores, a, team), team);
  }
  found = {found.values.head(count), found.vectors.leftCols(count)};
  // This gives each small axis its tiny, but needed, weights on the long columns.
  orthonormalise(found.vectors, team, 0);
  found.sort();
  return found;
}

}  // namespace pcakit
