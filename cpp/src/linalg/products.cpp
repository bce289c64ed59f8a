#include "linalg/products.hpp"

#include "matrix/standardised_matrix.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {

namespace {

/// Whether Eigen would spend most of its time packing A. Reading it where it lies instead halves
/// the time that Lanczos takes to orthogonalise a long basis.
bool is_thin(const MatrixRef& a, const MatrixRef& b) {
  return b.cols() <= 2 * kWideBlock && b.size() > 0 &&
         a.size() >= 8 * kL2Bytes / Index(sizeof(double));
}

}  // namespace

ColMatrix product(const MatrixRef& a, const MatrixRef& b, Threads& threads) {
  if (is_thin(a, b)) return PlainMatrix(a, threads)->times(b);
  auto result = unwritten<ColMatrix>(a.rows(), b.cols());
  threads.for_each(Chunks(a.rows(), double(b.size()), 96), [&](Index begin, Index end) {
    result.middleRows(begin, end - begin).noalias() = a.middleRows(begin, end - begin) * b;
  });
  return result;
}

ColMatrix inner_product(const MatrixRef& a, const MatrixRef& b, Threads& threads) {
  if (is_thin(a, b)) return PlainMatrix(a, threads, true)->times(b);
  ColMatrix result(a.cols(), b.cols());
  threads.for_each(Chunks(a.cols(), double(b.size()), 24), [&](Index begin, Index end) {
    result.middleRows(begin, end - begin).noalias() =
        a.middleCols(begin, end - begin).transpose() * b;
  });
  return result;
}

ColMatrix project_out(const MatrixRef& basis, Eigen::Ref<ColMatrix> x, Threads& threads) {
  ColMatrix parts = inner_product(basis, x, threads);
  if (parts.size() == 0) return parts;
  const ColMatrix along = product(basis, parts, threads);
  threads.for_each(Chunks(x.rows(), double(kReadCost * x.cols())), [&](Index begin, Index end) {
    x.middleRows(begin, end - begin) -= along.middleRows(begin, end - begin);
  });
  return parts;
}

}  // namespace pcakit
