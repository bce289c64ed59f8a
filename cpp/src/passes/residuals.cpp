// Compiled with -ffp-contract=off: fusing a product into a sum would spoil the error terms.
#include "passes/residuals.hpp"

#include "data/tile_reader.hpp"

namespace pcakit {
namespace {

constexpr Index kRows = 64, W = kLanes<double>;

/// One Twofold for each lane of a vector.
struct Lanes {
  PCAKIT_INLINE void add_product(Vec<double> x, Vec<double> y_high, Vec<double> y_low) {
    const Vec<double> product = x * y_high, sum = high + product, taken = sum - high;
    Vec<double> lost;
    for (Index i = 0; i < W; ++i) lost[i] = std::fma(x[i], y_high[i], -product[i]);
    low += ((high - (sum - taken)) + (product - taken)) + (lost + x * y_low);
    high = sum;
  }
  Twofold lane(Index i) const { return {high[i], low[i]}; }

  Vec<double> high{}, low{};
};

}  // namespace

ResidualSums residual_sums(const Sample& sample, Index target, const std::vector<Twofold>& beta,
                           Twofold intercept) {
  struct Part {
    Panels<double> tile;
    std::vector<Lanes> gradient;
    Twofold sum;
    double squares = 0;
  };
  const Index p = Index(beta.size()), panels = ceil_div(p, W);
  std::vector<Lanes> minus_beta(panels);
  for (Index j = 0; j < p; ++j) {
    minus_beta[j / W].high[j % W] = -beta[j].high, minus_beta[j / W].low[j % W] = -beta[j].low;
  }
  const Standardisation as_stored = Standardisation::identity(sample.cols());
  const TileReader<double> reader(sample.view(), as_stored, false);

  const auto add_row = [&](Part& part, Index i, double weight) {
    Lanes terms;
    for (Index c = 0; c < panels; ++c) {
      terms.add_product(load<Vec<double>>(part.tile.at(i, c * W)), minus_beta[c].high,
                        minus_beta[c].low);
    }
    Twofold sum{-intercept.high, -intercept.low};
    sum.add(*part.tile.at(i, target));
    for (Index lane = 0; lane < W; ++lane) sum.add(terms.lane(lane));
    const TwoSum residual(sum.high, sum.low);
    Twofold weighted;
    weighted.add_product(weight, {residual.sum, residual.error});
    part.sum.add(weighted);
    part.squares += weighted.high * residual.sum;
    for (Index c = 0; c < panels; ++c) {
      part.gradient[c].add_product(load<Vec<double>>(part.tile.at(i, c * W)),
                                   Vec<double>{} + weighted.high, Vec<double>{} + weighted.low);
    }
  };

  ResidualSums total{std::vector<Twofold>(p), {}};
  sample.team().begin_pass();
  sample.team().reduce(
      Chunks(sample.rows(), double(48 * p + 200), kRows),
      [&] { return Part{{kRows, sample.cols()}, std::vector<Lanes>(panels), {}}; },
      [&](Part& part, Index begin, Index end) {
        for (Index top = begin; top < end; top += kRows) {
          reader.read({top, std::min(end, top + kRows)}, {0, sample.cols()}, part.tile);
          for (Index i = 0; i < part.tile.rows(); ++i) {
            if (sample.uses(top + i))
              add_row(part, i, sample.weights() ? sample.weights()[top + i] : 1);
          }
        }
      },
      [&](Part& part) {
        for (Index j = 0; j < p; ++j) total.gradient[j].add(part.gradient[j / W].lane(j % W));
        std::fill(part.gradient.begin(), part.gradient.end(), Lanes{});
        total.sum.add(std::exchange(part.sum, {}));
        total.squares += std::exchange(part.squares, 0);
      });
  return total;
}

}  // namespace pcakit
