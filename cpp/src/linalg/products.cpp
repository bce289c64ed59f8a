#include "linalg/products.hpp"

#include "runtime/matrices.hpp"

namespace pcakit {

ColMatrix product(const MatrixRef& a, const MatrixRef& b, Threads& threads) {
  auto result = unwritten<ColMatrix>(a.rows(), b.cols());
  threads.for_each(Chunks(a.rows(), double(b.size()), 96), [&](Index begin, Index end) {
    result.middleRows(begin, end - begin).noalias() = a.middleRows(begin, end - begin) * b;
  });
  return result;
}

ColMatrix inner_product(const MatrixRef& a, const MatrixRef& b, Threads& threads) {
  ColMatrix result(a.cols(), b.cols());
  threads.for_each(Chunks(a.cols(), double(b.size()), 24), [&](Index begin, Index end) {
    result.middleRows(begin, end - begin).noalias() =
        a.middleCols(begin, end - begin).transpose() * b;
  });
  return result;
}

ColMatrix project_out(const MatrixRef& basis, Eigen::Ref<ColMatrix> x, Threads& threads) {
  ColMatrix parts = inner_product(basis, x, threads);
  if (parts.size() > 0) x -= product(basis, parts, threads);
  return parts;
}

}  // namespace pcakit
