#include "passes/remainders.hpp"

#include "kernels/product.hpp"
#include "runtime/machine.hpp"

namespace pcakit {
namespace {

/// Σⱼ (a[row, j]·units[j])²
double squared_length(const Panels<double>& a, Index row, const Panels<double>& units) {
  Vec<double> squares{};
  for (Index col = 0; col < a.cols(); col += kLanes<double>) {
    const auto x = load<Vec<double>>(a.at(row, col)) * load<Vec<double>>(units.at(0, col));
    squares += x * x;
  }
  double sum = 0;
  for (int i = 0; i < kLanes<double>; ++i) sum += squares[i];
  return sum;
}

}  // namespace

Matrix squared_lengths(const TileReader<double>& reader, Index rows, const DenseRef& axes,
                       const Array& score_units, const Array& column_units, Team& team) {
  struct Tiles {
    Panels<double> data, scores;
    Lookahead lookahead;
  };
  const Index p = axes.rows(), k = axes.cols();
  const Index depth = std::clamp<Index>(rows, 1, reader.rows_in_cache(p, k));
  const Panels<double> forth(axes), back(-axes.transpose());
  const Panels<double> inside(score_units.matrix().transpose());
  const Panels<double> outside(column_units.matrix().transpose());

  auto result = unwritten<Matrix>(rows, 2);
  team.for_each(
      Chunks(rows, double(p * (2 * k + 24)), depth),
      [&] { return Tiles{{depth, p}, {depth, k}, {}}; },
      [&](Tiles& tiles, Index begin, Index end) {
        auto& [data, scores, lookahead] = tiles;
        const Tiling tiling{{begin, end}, depth};
        for (const Range tile : tiling) {
          reader.read(tile, {0, p}, data);
          reader.queue(tiling.after(tile), {0, p}, lookahead);
          lookahead.start(2 * kernel_fetches<double>(depth, k, p));
          // From the remainders themselves, since ‖b‖² − ‖b·V‖² would cancel.
          scores.set_zero();
          add_product<false>(data, forth, {0, data.rows()}, scores, lookahead.cursor);
          add_product<false>(scores, back, {0, data.rows()}, data, lookahead.cursor);
          for (Index i = 0; i < data.rows(); ++i) {
            result(tile.begin + i, 0) = squared_length(scores, i, inside);
            result(tile.begin + i, 1) = squared_length(data, i, outside);
          }
          // NaN would otherwise stay behind in the padding.
          if (!result.middleRows(tile.begin, tile.size()).allFinite()) data.set_zero();
        }
      });
  return result;
}

}  // namespace pcakit
