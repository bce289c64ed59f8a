#include "linalg/products.hpp"

#include "kernels/product.hpp"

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

ColMatrix PackedSymmetric::times(const MatrixRef& v) const {
  const Panels<double> packed(v);
  Panels<double> result(v.rows(), v.cols());
  threads_.for_each(Chunks(v.rows(), double(v.rows() * (v.cols() + 8)), 8),
                    [&](Index begin, Index end) {
                      Lookahead::Cursor nothing;
                      add_product<true>(matrix_, packed, {begin, end}, result, nothing);
                    });
  return result.to_dense();
}

}  // namespace pcakit
