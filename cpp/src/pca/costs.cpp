#include "pca/costs.hpp"

#include "kernels/int16_pairs.hpp"
#include "linalg/eigh.hpp"
#include "linalg/lanczos.hpp"

namespace pcakit {

double Costs::forming(bool as_int16) const {
  const double n = double(shape.side()), lines = double(std::max(shape.rows, shape.cols));
  const bool floats = precision == Precision::single;
  const double share = as_int16 || (shape.bytes && kPairsAreFast) ? kInt16Share
                       : shape.bytes || floats                    ? kFloatShare
                                                                  : 1;
  const double size = shape.entries / lines;
  const double line = shape.sparse
                          ? std::min(cost_by_pairs(n, size), cost_by_strips(n, size, floats))
                          : size * (n / 2 + kPackCost) * share;
  const double rereading = shape.parts > 0 ? kRereadCost * shape.entries : 0;
  return lines * line + rereading +
         kMatrixEntryCost * n * n * double(std::max<Index>(shape.parts, 1));
}

double Costs::dense() const { return eigh_cost(shape.side(), request.count); }

double Costs::on_data() const {
  return lanczos_cost(data_operator(), request.count, request.promise);
}

double Costs::on_matrix() const {
  return lanczos_cost(matrix_operator(), request.count, request.promise);
}

double Costs::data_budget() const {
  if (!shape.matrix_fits) return kPatienceAsLastResort * on_data();
  // A step on the matrix is cheaper by this share, so forming pays after forming / saving.
  const double saving = 1 - on_matrix() / on_data();
  const double break_even =
      std::min(forming() + dense(), saving > 0 ? forming() / saving : kInfinity);
  return std::max(break_even,
                  request.solver == Solver::lanczos ? kPatienceOnRequest * on_data() : 0);
}

double Costs::matrix_budget() const {
  return std::max(dense(), request.solver == Solver::power ? kPatienceOnRequest * on_matrix() : 0);
}

bool Costs::lanczos_pays_on(const ColMatrix& matrix) const {
  // (Σλ)² / Σλ² counts the eigenvalues that matter. If many do, Lanczos takes many more steps.
  const double matter = square(matrix.trace()) / matrix.squaredNorm();
  const bool flat = matter > kFlatShare * double(shape.side());
  return dense() > (flat ? kFlatMargin : kLanczosMargin) * on_matrix();
}

bool Costs::iterates_transposed() const {
  if (shape.parts > 0) return !shape.by_rows;
  // Following the layout reads faster, but may put the basis on the long side. Dense data can
  // afford that if it is nearly square, and sparse data if a reordered copy would be larger.
  const Index excess = std::abs(shape.rows - shape.cols);
  const bool follows_layout =
      shape.sparse
          ? double(excess) * double(lanczos_basis(request.count, kWideBlock)) <= 2 * shape.entries
          : excess + shape.side() <= kSquarish * shape.side();
  return follows_layout ? !shape.by_rows : shape.is_wide();
}

SymmetricOperator Costs::data_operator() const {
  const bool single = precision == Precision::single, transposed = iterates_transposed();
  const bool in_place = single ? shape.floats_in_place : shape.doubles_in_place;
  Index block = in_place ? kNarrowBlock : kWideBlock;
  const bool turned = shape.by_rows == transposed;
  const double reading =
      in_place ? (turned ? kPackCost : kStreamCost) : (turned ? kTurningCost : kPackCost);
  double cost = shape.entries * (2 * double(block) + reading) * (single ? kFloatShare : 1);
  if (shape.sparse) {
    // Each entry fetches a row of the block, which is best a whole cache line.
    const bool half_line = single && request.count <= kMostForHalfLine;
    if (single && !half_line) block *= 2;
    cost = (half_line ? kHalfLineStepCost : kSparseStepCost) * shape.entries +
           kSparseLineCost * double(shape.rows + shape.cols);
  }
  if (shape.parts > 0) {
    const Index wide = block_for_parts(request.count);
    cost = cost * double(wide) / double(block) + kRereadCost * shape.entries;
    block = wide;
  }
  const double rounding = single ? kFloatProductRounding : kDoubleProductRounding;
  return {transposed ? shape.rows : shape.cols, {}, block, cost, rounding, !single};
}

SymmetricOperator Costs::matrix_operator() const {
  const Index n = shape.side(), block = n > kWidestCachedMatrix ? kWideBlock : kNarrowBlock;
  const double cost = (double(block) + kStreamCost) * square(double(n));
  return {n, {}, block, cost, kDoubleProductRounding, false};
}

}  // namespace pcakit
