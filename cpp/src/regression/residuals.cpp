// Compiled with -ffp-contract=off: fusing a product into a sum would spoil the error terms.
#include "regression/residuals.hpp"

#include "input/tile_reader.hpp"
#include "matrix/tile_pass.hpp"

namespace pcakit {
namespace {

constexpr Index kRows = 64, W = kLanes<double>;

using Lanes = DoubleDouble<Vec<double>>;

}  // namespace

// The tiles are transposed, so that each lane has a row of its own.
ResidualSums residual_sums(const WeightedData& data, const std::vector<DoubleDouble<>>& beta,
                           DoubleDouble<> intercept) {
  struct Part {
    Panels<double> tile;
    std::vector<Lanes> sums;  // the gradient, then Σ w·r
    Vec<double> squares{};
  };
  const Index p = Index(beta.size());
  const Standardisation as_stored = Standardisation::identity(data.cols());
  const TileReader<double> reader(data.view(), as_stored, true);

  const auto add_rows = [&](Part& part, Index first, Vec<double> weights) {
    // A row of weight 0 may hold anything.
    const auto column = [&](Index j) {
      return weights > 0 ? load<Vec<double>>(part.tile.at(j, first)) : Vec<double>{};
    };
    const auto everywhere = [](double x) { return Vec<double>{} + x; };
    Lanes residual{everywhere(-intercept.high), everywhere(-intercept.low)};
    residual.add(column(p));
    for (Index j = 0; j < p; ++j)
      residual.add_product(column(j), {everywhere(-beta[j].high), everywhere(-beta[j].low)});
    // The sum has cancelled, so its low part is no longer small beside its high one.
    const Lanes settled = exact_sum(residual.high, residual.low);
    Lanes weighted;
    weighted.add_product(weights, settled);
    for (Index j = 0; j < p; ++j) part.sums[j].add_product(column(j), weighted);
    part.sums[p].add(weighted);
    part.squares += weighted.high * settled.high;
  };

  ResidualSums total{std::vector<DoubleDouble<>>(p), {}};
  data.threads().monitor.begin_pass();
  for_each_tile(
      data.threads(), Chunks(data.rows(), double(kDoubleDoubleCost * (p + 2)), kRows), kRows,
      [&] { return Part{{data.cols(), kRows}, std::vector<Lanes>(p + 1)}; },
      [&](Part& part, Range rows, Range) {
        reader.read({0, data.cols()}, rows, part.tile);
        for (const Range some : Tiling{rows, W}) {
          Vec<double> weights{};
          for (Index i = 0; i < some.size(); ++i)
            weights[i] = data.weights() ? data.weights()[some.begin + i] : 1;
          add_rows(part, some.begin - rows.begin, weights);
        }
      },
      [&](Part& part) {
        for (Index i = 0; i < W; ++i) {
          for (Index j = 0; j <= p; ++j)
            (j < p ? total.gradient[j] : total.sum)
                .add(DoubleDouble<>{part.sums[j].high[i], part.sums[j].low[i]});
          total.squares += part.squares[i];
        }
        std::fill(part.sums.begin(), part.sums.end(), Lanes{});
        part.squares = Vec<double>{};
      });
  return total;
}

}  // namespace pcakit
