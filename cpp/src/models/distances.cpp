// How far rows lie within a PCA's components, and from them.
#include "data/non_finite.hpp"
#include "data/tile_reader.hpp"
#include "kernels/product.hpp"
#include "pcakit/pca.hpp"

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

Matrix Pca::distances(const DataView& x, const Options& options, bool original_units) const {
  constexpr Index kRows = 32;
  struct Tiles {
    Panels<double> data, scores;
    Lookahead lookahead;
  };
  const Index k = components.rows(), p = components.cols();
  if (x.sparse() || x.cols() != p)
    throw InvalidInput(text("X must be dense, with ", p, " columns"));
  Team team(options);
  const Sample sample = Sample::of_every_row(x, team);
  const TileReader<double> reader(x, {mean.high, mean.low, scale.cwiseInverse()}, false);
  const Panels<double> axes(components.transpose()), back(-components);
  const Panels<double> score_units(reciprocal(score_deviation).matrix().transpose());
  // With every component kept, what is left is rounding.
  const Vector units = (original_units ? scale : Vector::Ones(p)) * double(k < p);
  const Panels<double> residual_units(units.transpose());

  Matrix result(x.rows(), 2);
  team.for_each(
      Chunks(x.rows(), double(p * (2 * k + 24)), kRows),
      [&] { return Tiles{{kRows, p}, {kRows, k}, {}}; },
      [&](Tiles& tiles, Index begin, Index end) {
        auto& [data, scores, lookahead] = tiles;
        for (Index top = begin; top < end; top += kRows) {
          reader.read({top, std::min(end, top + kRows)}, {0, p}, data);
          reader.queue({top + kRows, std::min(end, top + 2 * kRows)}, {0, p}, lookahead);
          lookahead.start(2 * kernel_fetches<double>(kRows, k, p));
          // Q comes from the residuals themselves: ‖x‖² − ‖t‖² would cancel.
          scores.set_zero();
          add_product<false>(data, axes, {0, data.rows()}, scores, lookahead.cursor);
          add_product<false>(scores, back, {0, data.rows()}, data, lookahead.cursor);
          for (Index i = 0; i < data.rows(); ++i) {
            result(top + i, 0) = squared_length(scores, i, score_units);
            result(top + i, 1) = squared_length(data, i, residual_units);
          }
          // NaN would otherwise stay behind in the padding.
          if (!result.middleRows(top, data.rows()).allFinite()) data.set_zero();
        }
      });
  if (!result.allFinite()) reject_unless_missing(sample, options.missing);
  return result;
}

}  // namespace pcakit
