// Compiled with -ffp-contract=off: fusing a product into a sum would spoil the error terms.
#include "passes/residuals.hpp"

#include "data/tile_reader.hpp"

namespace pcakit {
namespace {

constexpr Index kRows = 64, W = kLanes<double>;

/// One Twofold for each lane of a vector.
struct Lanes {
  PCAKIT_INLINE void add(Vec<double> x, Vec<double> small) {
    const Vec<double> sum = high + x, taken = sum - high;
    low += ((high - (sum - taken)) + (x - taken)) + small;
    high = sum;
  }
  PCAKIT_INLINE void add_product(Vec<double> x, const Lanes& y) {
    const Vec<double> product = x * y.high;
    Vec<double> lost;
    for (Index i = 0; i < W; ++i) lost[i] = std::fma(x[i], y.high[i], -product[i]);
    add(product, lost + x * y.low);
  }
  Twofold lane(Index i) const { return {high[i], low[i]}; }

  Vec<double> high{}, low{};
};

}  // namespace

// The tiles are transposed, so that each lane has a row of its own.
ResidualSums residual_sums(const Sample& sample, Index target, const std::vector<Twofold>& beta,
                           Twofold intercept) {
  struct Part {
    Panels<double> tile;
    std::vector<Lanes> sums;  // the gradient, then Σ w·r
    Vec<double> squares{};
  };
  const Index p = Index(beta.size());
  const Standardisation as_stored = Standardisation::identity(sample.cols());
  const TileReader<double> reader(sample.view(), as_stored, true);

  const auto add_rows = [&](Part& part, Index first, Vec<double> weights) {
    // A row of weight 0 may hold anything.
    const auto column = [&](Index j) {
      return weights > 0 ? load<Vec<double>>(part.tile.at(j, first)) : Vec<double>{};
    };
    const auto everywhere = [](double x) { return Vec<double>{} + x; };
    Lanes residual{everywhere(-intercept.high), everywhere(-intercept.low)};
    residual.add(column(target), Vec<double>{});
    for (Index j = 0; j < p; ++j)
      residual.add_product(column(j), {everywhere(-beta[j].high), everywhere(-beta[j].low)});
    // The sum has cancelled, so its low part is no longer small beside its high one.
    Lanes settled{residual.high}, weighted;
    settled.add(residual.low, Vec<double>{});
    weighted.add_product(weights, settled);
    for (Index j = 0; j < p; ++j) part.sums[j].add_product(column(j), weighted);
    part.sums[p].add(weighted.high, weighted.low);
    part.squares += weighted.high * settled.high;
  };

  ResidualSums total{std::vector<Twofold>(p), {}};
  sample.team().begin_pass();
  sample.team().reduce(
      Chunks(sample.rows(), double(48 * p + 100), kRows),
      [&] { return Part{{sample.cols(), kRows}, std::vector<Lanes>(p + 1)}; },
      [&](Part& part, Index begin, Index end) {
        for (const Range rows : Tiling{{begin, end}, kRows}) {
          reader.read({0, sample.cols()}, rows, part.tile);
          for (const Range some : Tiling{rows, W}) {
            Vec<double> weights{};
            for (Index i = 0; i < some.size(); ++i)
              weights[i] = sample.weights() ? sample.weights()[some.begin + i] : 1;
            add_rows(part, some.begin - rows.begin, weights);
          }
        }
      },
      [&](Part& part) {
        for (Index i = 0; i < W; ++i) {
          for (Index j = 0; j <= p; ++j)
            (j < p ? total.gradient[j] : total.sum).add(part.sums[j].lane(i));
          total.squares += part.squares[i];
        }
        std::fill(part.sums.begin(), part.sums.end(), Lanes{});
        part.squares = Vec<double>{};
      });
  return total;
}

}  // namespace pcakit
