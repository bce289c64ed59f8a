#include "linalg/graded.hpp"

#include <Eigen/Jacobi>

#include "linalg/eigh.hpp"
#include "linalg/orthonormal.hpp"
#include "linalg/products.hpp"
#include "linalg/qr.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {
namespace {

/// Makes each run of columns of similar length orthogonal, by the eigenvectors of its Gram matrix.
/// That leaves Jacobi's rotations little to do.
void rotate_similar_columns(ColMatrix& m, Threads& threads) {
  constexpr double kSimilar = 1e-3;
  const Array lengths = column_lengths(m);
  for (Index first = 0, end = 0; first < m.cols(); first = end) {
    while (end < m.cols() && lengths[end] >= kSimilar * lengths[first]) ++end;
    auto run = m.middleCols(first, end - first);
    run =
        product(run, eigh(inner_product(run, run, threads), run.cols(), threads).vectors, threads);
  }
}

/// One-sided Jacobi: rotates pairs of columns until all are orthogonal.
void rotate_pairs(ColMatrix& m, Threads& threads) {
  constexpr double kOrthogonal = 1e-10;
  constexpr int kMostSweeps = 40;
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    const ColMatrix gram = inner_product(m, m, threads);
    Array lengths = gram.diagonal().array().sqrt();
    bool settled = true;
    for (Index j = 0; j < m.cols(); ++j) {
      threads.monitor.checkpoint(double(j) / double(m.cols()));
      for (Index i = 0; i < j; ++i) {
        if (std::abs(gram(i, j)) <= kOrthogonal * lengths[i] * lengths[j]) continue;
        settled = false;
        Eigen::JacobiRotation<double> rotation;
        rotation.makeJacobi(square(lengths[i]), m.col(i).dot(m.col(j)), square(lengths[j]));
        m.applyOnTheRight(i, j, rotation);
        lengths[i] = m.col(i).norm(), lengths[j] = m.col(j).norm();
      }
    }
    if (settled) return;
  }
  throw NotConverged("the rotations of the graded columns did not converge");
}

}  // namespace

// Drmač and Veselić: pivoted QR leaves rows that differ in length but are otherwise well
// conditioned, and rotating those keeps each one's own accuracy. They end as Σ·Vᵀ.
Eigenpairs graded_eigenpairs(const ColMatrix& a, Index most, Threads& threads) {
  constexpr double kShortest = 1e-140;  // whose square and its rounding are still numbers
  const Array errors = (std::sqrt(kZeroEigenvalue) * column_lengths(a)).max(kShortest);
  ColMatrix m = PivotedQr(a, std::min(most, a.rows()), threads, errors).transposed_factor();
  rotate_similar_columns(m, threads);
  rotate_pairs(m, threads);
  const Array lengths = column_lengths(m);
  Eigenpairs pairs{lengths.square(), m * lengths.inverse().matrix().asDiagonal()};
  pairs.sort();
  // This gives each small axis its tiny, but needed, weights on the long columns.
  orthonormalise(pairs.vectors, threads, 0);
  return pairs;
}

}  // namespace pcakit
