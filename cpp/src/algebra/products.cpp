#include "algebra/products.hpp"

#include "kernels/line_products.hpp"
#include "kernels/product.hpp"

namespace pcakit {
namespace {

/// Eigen would spend longer on packing A than on its product with a B so thin.
bool is_thin(const DenseRef& a, const DenseRef& b) {
  return b.cols() <= 2 * kWidestGroup && a.rows() >= 64 && a.cols() >= 8;
}

/// A[rows, cols]·B or, if Inner, its transpose times B, with A read where it lies.
template <bool Inner>
ColumnBuffer<double> thin_product(const DenseRef& a, Range rows, Range cols, const DenseRef& b) {
  ColumnBuffer<double> result(Inner ? cols.size() : rows.size(), b.cols());
  constexpr Index kLines = 24;  // whole register tiles, so that only the last one overruns
  const double *starts[kLines], no_centre[kLines] = {};
  for (const Range some : Tiling{cols, kLines}) {
    for (Index i = 0; i < some.size(); ++i) starts[i] = a.col(some.begin + i).data() + rows.begin;
    const Band<double, true> band{starts, some.size(), rows.size(), no_centre};
    const Columns<const double> w{b.data(), b.outerStride()};
    Lookahead::Cursor nothing;
    for_each_group(b.cols(), [&](Index j, auto count) {
      constexpr int kCount = decltype(count)::value;
      if constexpr (Inner) {
        add_along<kCount>(band, w.from(0, j), result.columns().from(some.begin - cols.begin, j),
                          nothing);
      } else {
        add_across<kCount>(band, w.from(some.begin, j), result.columns().from(0, j), nothing);
      }
    });
  }
  return result;
}

}  // namespace

Dense product(const DenseRef& a, const DenseRef& b, Team& team) {
  auto result = unwritten<Dense>(a.rows(), b.cols());
  team.for_each(Chunks(a.rows(), double(b.size()), 96), [&](Index begin, Index end) {
    auto part = result.middleRows(begin, end - begin);
    if (is_thin(a, b)) {
      part = thin_product<false>(a, {begin, end}, {0, a.cols()}, b).top(part.rows());
    } else {
      part.noalias() = a.middleRows(begin, end - begin) * b;
    }
  });
  return result;
}

Dense inner_product(const DenseRef& a, const DenseRef& b, Team& team) {
  Dense result(a.cols(), b.cols());
  team.for_each(Chunks(a.cols(), double(b.size()), 24), [&](Index begin, Index end) {
    auto part = result.middleRows(begin, end - begin);
    if (is_thin(a, b)) {
      part = thin_product<true>(a, {0, a.rows()}, {begin, end}, b).top(part.rows());
    } else {
      part.noalias() = a.middleCols(begin, end - begin).transpose() * b;
    }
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
