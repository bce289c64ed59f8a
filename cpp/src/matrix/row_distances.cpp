#include "matrix/row_distances.hpp"

#include "kernels/product.hpp"
#include "matrix/tile_pass.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {
namespace {

constexpr Index W = kLanes<double>;

/// Sets lengths[i] to Σⱼ (a[i, j]·units[j])², for whole vectors of rows.
void measure_rows(const Panels<double>& a, const Panels<double>& units, double* lengths) {
  for (Index row = 0; row < a.rows(); row += W) {
    Vec<double> squares[W] = {};
    for (Index col = 0; col < a.cols(); col += W) {
      const auto unit = load<Vec<double>>(units.at(0, col));
#pragma GCC unroll 8
      for (Index i = 0; i < W; ++i) {
        const auto x = load<Vec<double>>(a.at(row, col) + i * W) * unit;
        squares[i] += x * x;
      }
    }
    add_across_lanes<double, W>(squares);
    store(lengths + row, squares[0]);
  }
}

bool is_orthonormal(const MatrixRef& v) {
  return (v.transpose() * v - ColMatrix::Identity(v.cols(), v.cols())).isZero(1e-14);
}

}  // namespace

Matrix squared_lengths(const TileReader<double>& reader, Index rows, const MatrixRef& axes,
                       const Array& score_units, const Array& column_units, Threads& threads) {
  struct Tiles {
    Panels<double> data, scores;
    Eigen::ArrayX3d lengths;
    Lookahead lookahead;
  };
  const Index p = axes.rows(), k = axes.cols();
  const Index depth = std::clamp<Index>(rows, 1, reader.rows_in_cache(p, k));
  const Panels<double> forth(axes), back(-axes.transpose());
  const Panels<double> inside(score_units.matrix().transpose()), ones(ColMatrix::Ones(1, k));
  const Panels<double> outside(column_units.matrix().transpose());
  // ‖b‖² − ‖b·V‖² saves two fifths of the time, and serves if it cancels under three digits.
  constexpr double kLeastShare = 1e-3;
  const bool may_subtract = rows > 8 * k && (column_units == 1).all() && is_orthonormal(axes);
  const bool wants_residuals = !column_units.isZero(0);

  const auto measure = [&](Tiles& tiles, Eigen::Ref<Matrix> out) {
    Panels<double>&data = tiles.data, &scores = tiles.scores;
    Lookahead& lookahead = tiles.lookahead;
    const auto measured = [&](const Panels<double>& a, const Panels<double>& units, int slot) {
      measure_rows(a, units, &tiles.lengths(0, slot));
      return tiles.lengths.col(slot).head(out.rows());
    };
    scores.set_zero(), scores.set_rows(data.rows());
    add_product<false>(data, forth, {0, data.rows()}, scores, lookahead.cursor);
    out.col(0) = measured(scores, inside, 0);
    if (may_subtract) {
      const auto whole = measured(data, outside, 1);
      out.col(1) = whole - measured(scores, ones, 2);
      if ((out.col(1).array() > kLeastShare * whole).all()) return;
    }
    if (wants_residuals) add_product<false>(scores, back, {0, data.rows()}, data, lookahead.cursor);
    out.col(1) = measured(data, outside, 1);
  };

  auto result = unwritten<Matrix>(rows, 2);
  for_each_tile(
      threads, Chunks(rows, double(p * (2 * k + kReadCost)), depth), depth,
      [&] { return Tiles{{depth, p}, {depth, k}, Eigen::ArrayX3d(round_up(depth, W), 3), {}}; },
      [&](Tiles& tiles, Range tile, Range next) {
        reader.read(tile, {0, p}, tiles.data);
        reader.prefetch(next, {0, p}, kernel_fetches<double>(depth, k, p), tiles.lookahead);
        auto out = result.middleRows(tile.begin, tile.size());
        measure(tiles, out);
        // NaN would otherwise stay behind in the padding.
        if (!out.allFinite()) tiles.data.set_zero();
      });
  return result;
}

}  // namespace pcakit
