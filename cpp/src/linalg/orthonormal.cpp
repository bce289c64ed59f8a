#include "linalg/orthonormal.hpp"

#include "linalg/cholesky.hpp"
#include "linalg/products.hpp"
#include "matrix/standardised_matrix.hpp"

namespace pcakit {

void extend_basis(Eigen::Ref<ColMatrix> basis, Index first, Random& random, Threads& threads) {
  const auto old = basis.leftCols(first);
  auto block = basis.rightCols(basis.cols() - first);
  // A sweep that leaves every column at least half its length also leaves it orthogonal to working
  // precision (Kahan and Parlett).
  for (int sweep = 0; sweep < 20; ++sweep) {
    const Array before = block.colwise().norm();
    project_out(old, block, threads);
    bool settled = true;
    for (Index j = 0; j < block.cols(); ++j) {
      for (Index i = 0; i < j; ++i) block.col(j) -= block.col(i).dot(block.col(j)) * block.col(i);
      const double after = block.col(j).norm();
      settled &= after > before[j] / 2;
      if (after > kEpsilon * before[j]) {
        block.col(j) *= 1 / after;
      } else {
        block.col(j) = random.matrix(block.rows(), 1).normalized();
      }
    }
    if (settled) return;
  }
  throw NotConverged("could not extend an orthonormal basis");
}

void orthonormalise(ColMatrix& vectors, Threads& threads, double tolerance) {
  // Cholesky QR: VᵀV = L·Lᵀ, so V·L⁻ᵀ is orthonormal to ε·cond(V)². Repeat until that is small.
  for (int sweep = 0; vectors.cols() > 0 && sweep < 4; ++sweep) {
    const PlainMatrix standardised(vectors, threads);
    ColMatrix gram = standardised->scatter(Precision::full).matrix;
    const Array shrink = gram.diagonal().array().rsqrt();
    scale_both_sides(gram, shrink);
    const double skew =
        (gram - ColMatrix::Identity(gram.rows(), gram.cols())).cwiseAbs().maxCoeff();
    if (skew < tolerance) {
      vectors *= shrink.matrix().asDiagonal();
      return;
    }
    vectors = standardised->times(shrink.matrix().asDiagonal() * inverse_cholesky(gram, threads));
    if (skew * double(gram.rows()) < 0.5) return;
  }
  if (vectors.cols() > 0) throw NotConverged("could not make the components orthonormal");
}

}  // namespace pcakit
