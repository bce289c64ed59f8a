#include "linalg/cholesky.hpp"

#include <Eigen/Cholesky>
#include <numeric>

#include "linalg/eigenpairs.hpp"
#include "linalg/products.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {
namespace {

/// Exchanges variables i < j in the lower triangle of `a`, and in any rows below the square.
void swap_variables(ColMatrix& a, Index i, Index j) {
  a.row(i).head(i).swap(a.row(j).head(i));
  std::swap(a(i, i), a(j, j));
  a.col(i).segment(i + 1, j - i - 1).swap(a.row(j).segment(i + 1, j - i - 1).transpose());
  a.col(i).tail(a.rows() - j - 1).swap(a.col(j).tail(a.rows() - j - 1));
}

template <class Triangle>
ColMatrix solve_in_chunks(const Triangle& triangle, ColMatrix b, Threads& threads) {
  if (b.size() == 0) return b;
  threads.for_each(Chunks(b.cols(), square(double(b.rows())) / 2, 32), [&](Index begin, Index end) {
    triangle.solveInPlace(b.middleCols(begin, end - begin));
  });
  return b;
}

}  // namespace

PartialCholesky pivoted_cholesky(const ColMatrix& s, double floor, Threads& threads, Index most) {
  constexpr Index kBlock = 48, kProbes = 6;
  const Index n = s.cols(), height = n + kProbes;
  // Random rows g below S are eliminated along with it, and turn into g·[−w; 1]. Their mean square
  // estimates 1 + ‖w‖².
  auto a = unwritten<ColMatrix>(height, n);
  for_each_column(threads, n, n, [&](Index j) { a.col(j).head(n) = s.col(j); });
  a.bottomRows(kProbes) = Random(0).matrix(kProbes, n);
  Array pivots = s.diagonal();
  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);

  Index j = 0;
  for (Index left = 0; j < std::min(n, most); ++j) {
    if (j == left + kBlock) {  // apply the finished block to the rest
      const auto done = a.middleCols(left, kBlock);
      threads.for_each(
          Chunks(n - j, double((n - j) * kBlock / 2), kBlock), [&](Index begin, Index end) {
            const Index top = j + begin, width = end - begin;
            a.block(top, top, height - top, width).noalias() -=
                done.bottomRows(height - top) * done.middleRows(top, width).transpose();
          });
      left = j;
    }
    Index best = 0;
    const double pivot = pivots.tail(n - j).maxCoeff(&best);
    if (best > 0) {
      swap_variables(a, j, j + best);
      std::swap(pivots[j], pivots[j + best]);
      std::swap(order[j], order[j + best]);
    }
    auto column = a.col(j).tail(height - j);
    column.noalias() -=
        a.block(j, left, height - j, j - left) * a.row(j).segment(left, j - left).transpose();
    const double growth = std::max(1.0, column.tail(kProbes).squaredNorm() / kProbes);
    if (!(std::min(pivot, column[0]) > floor * growth)) break;
    column /= std::sqrt(double(column[0]));
    pivots.tail(n - j) -= column.head(n - j).array().square();
  }
  auto rows = reordered<ColMatrix>(a.topLeftCorner(n, j).transpose());
  rows.triangularView<Eigen::StrictlyLower>().setZero();
  return {std::move(order), std::move(rows)};
}

ColMatrix inverse_cholesky(const ColMatrix& s, Threads& threads) {
  constexpr Index kBlock = 96;
  const Index n = s.cols();
  ColMatrix a = s;
  for (const Range block : Tiling{{0, n}, kBlock}) {
    auto panel = a.block(block.begin, block.begin, n - block.begin, block.size());
    if (block.begin > 0) {
      const auto done = a.bottomLeftCorner(panel.rows(), block.begin);
      panel -= product(done, done.topRows(block.size()).transpose(), threads);
    }
    const Eigen::LLT<ColMatrix> corner(panel.topRows(block.size()));
    if (corner.info() != Eigen::Success) throw NotConverged("a basis lost its rank");
    panel.topRows(block.size()) = corner.matrixL();
    auto below = panel.bottomRows(n - block.end);
    below =
        solve_upper_transposed(ColMatrix(corner.matrixU()), below.transpose(), threads).transpose();
  }
  return solve_upper(a.transpose(), ColMatrix::Identity(n, n), threads);
}

ColMatrix solve_upper(const MatrixRef& r, ColMatrix b, Threads& threads) {
  return solve_in_chunks(r.triangularView<Eigen::Upper>(), std::move(b), threads);
}

ColMatrix solve_upper_transposed(const MatrixRef& r, ColMatrix b, Threads& threads) {
  return solve_in_chunks(r.transpose().triangularView<Eigen::Lower>(), std::move(b), threads);
}

}  // namespace pcakit
