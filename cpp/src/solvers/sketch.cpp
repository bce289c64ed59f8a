#include "solvers/sketch.hpp"

#include "algebra/products.hpp"

namespace pcakit {

std::optional<CorrectedSketch> correct_sketch(const Operand& b, Index count, const Promise& promise,
                                              const MatrixSolver& solve) {
  Team& team = b.team();
  Scatter sketch = b.scatter(Precision::single);
  Dense& s = sketch.matrix;
  // The sketch is C − E. Rounding the data to floats adds to the rounding of the sums.
  const double error =
      2 * (sketch.rounding + 0x1p-23) * std::sqrt(s.trace() * s.diagonal().maxCoeff());

  // One pass in doubles measures E on the sketch's leading vectors V. Adding that back leaves only
  // P·E·P, where P projects V out: an error that hardly touches vectors so close to V.
  const Dense v = solve(s, count + kSpareVectors).vectors;
  Dense measured = b.normal(v, Precision::full, false).image - product(s, v, team);
  measured -= product(v, inner_product(v, measured, team), team) / 2;
  const Dense half = product(measured, v.transpose(), team);
  s += half + half.transpose();

  Eigenpairs pairs = solve(s, v.cols());
  const Dense wanted = pairs.vectors.leftCols(count);
  const Dense outside = wanted - product(v, inner_product(v, wanted, team), team);
  const Dense unsolved =
      product(s, wanted, team) - wanted * pairs.values.head(count).matrix().asDiagonal();
  const double least = pairs.values[count - 1], largest = pairs.values[0];
  const double residual =
      (error * outside.colwise().norm() + unsolved.colwise().norm()).maxCoeff() + 1e-14 * largest;
  if (residual > promise.allowance(least, largest) ||
      least - pairs.values[v.cols() - 1] < 2 * error) {
    return std::nullopt;
  }
  return CorrectedSketch{{pairs.values.head(count), wanted}, residual, s.squaredNorm()};
}

}  // namespace pcakit
