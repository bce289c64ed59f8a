#include "algebra/products.hpp"

#include "kernels/product.hpp"

namespace pcakit {

Dense product(const DenseRef& a, const DenseRef& b, Team& team) {
  auto result = unwritten<Dense>(a.rows(), b.cols());
  team.for_each(Chunks(a.rows(), double(b.size()), 96), [&](Index begin, Index end) {
    result.middleRows(begin, end - begin).noalias() = a.middleRows(begin, end - begin) * b;
  });
  return result;
}

Dense inner_product(const DenseRef& a, const DenseRef& b, Team& team) {
  Dense result(a.cols(), b.cols());
  team.for_each(Chunks(a.cols(), double(b.size()), 24), [&](Index begin, Index end) {
    result.middleRows(begin, end - begin).noalias() =
        a.middleCols(begin, end - begin).transpose() * b;
  });
  return result;
}

Dense PackedSymmetric::times(const DenseRef& v) const {
  const Panels<double> packed(v);
  Panels<double> result(v.rows(), v.cols());
  team_.for_each(Chunks(v.rows(), double(v.rows() * (v.cols() + 8)), 8),
                 [&](Index begin, Index end) {
                   Lookahead::Cursor nothing;
                   add_product<true>(matrix_, packed, {begin, end}, result, nothing);
                 });
  return result.to_dense();
}

}  // namespace pcakit
