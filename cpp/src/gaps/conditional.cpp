#include "gaps/conditional.hpp"

#include <numeric>

#include "gaps/survey.hpp"
#include "kernels/product.hpp"
#include "matrix/standardised_matrix.hpp"

namespace pcakit {
namespace {

/// Patterns of up to so many gaps are inverted together, one in each lane. Larger ones fill the
/// vectors by themselves.
constexpr Index kLargestInLanes = 64;

/// Yᵀ·Y, and under it the sums of Y.
Matrix observed_scatter(const GappedRows& rows, Standardisation standardisation, Threads& threads) {
  struct Part {
    Panels<double> tile, roots;
    PanelSums<double> scatter, sums;
  };
  const Index p = rows.cols();
  standardisation.weights = rows.weights().data;
  const TileReader<double> reader(rows.view().values, standardisation, false);
  Chunks chunks(rows.rows(), double(p * (p / 2 + kReadCost)), 2 * kDepth);
  chunks.state_bytes = 8 * double(p * (p + kDepth));
  PanelSums<double> scatter(p, p), sums(1, p);
  for_each_tile(
      threads, chunks, kDepth, [&] { return Part{{kDepth, p}, {kDepth, 1}, {p, p}, {1, p}}; },
      [&](Part& part, Range some, Range) {
        rows.read(reader, some, {0, p}, part.tile);
        part.roots.set_rows(some.size());
        for (Index i = 0; i < some.size(); ++i)
          *part.roots.at(i, 0) = std::sqrt(rows.weight(some.begin + i));
        Lookahead::Cursor nothing;
        add_scatter(part.tile, {0, p}, part.scatter, nothing);
        add_product<true>(part.roots, part.tile, {0, 1}, part.sums, nothing);
      },
      [&](Part& part) { scatter.absorb(part.scatter), sums.absorb(part.sums); });
  ColMatrix whole = scatter.to_dense();
  mirror_lower_triangle(whole);
  Matrix both(p + 1, p);
  both << whole.transpose(), sums.to_dense();
  return both;
}

}  // namespace

PaddedPrecision::PaddedPrecision(const Imputer& model, bool about_origin)
    : size(model.precision.rows()),
      width(round_up(size, kLanes<double>)),
      standardisation(standardisation_of(model)),
      columns(size, size),
      pull(Array::Zero(size)) {
  columns.top(size) = model.precision.transpose();
  if (!about_origin) return;
  const Eigen::VectorXd mean = standardisation.offset * standardisation.scale;
  pull = columns.top(size).matrix() * mean;
  standardisation.offset.setZero();
}

Index ConditionalTile::height_for(Index cols) {
  return std::clamp<Index>(kL2Bytes / (8 * cols), 64, 512);
}

ConditionalTile::ConditionalTile(const GappedRows& rows, const PaddedPrecision& precision)
    : rows_(rows),
      precision_(precision),
      reader_(rows.view().values, precision.standardisation, true),
      tile_(rows.cols(), std::min(rows.items(), height_for(rows.cols()))) {}

Columns<const double> ConditionalTile::filled(Range items) {
  solve(items, nullptr);
  write_fills(1);
  return tile_.factors();
}

void ConditionalTile::add_to(FillSums& sums, Range items) {
  solve(items, &sums);
  write_fills(0.5);
  const Columns<const double> tile = tile_.factors();
  weighted_.resize(items.size());
  for (Index j = 0; j < precision_.size; ++j) {
    const Gap* gap = by_column_.data() + column_starts_[j];
    const Index count = column_starts_[j + 1] - column_starts_[j];
    if (count == 0) continue;
    for (Index e = 0; e < count; ++e) weighted_[e] = weight(gap[e].row) * values_[gap[e].at];
    sums.fills[j] += std::accumulate(weighted_.data(), weighted_.data() + count, 0.0);
    add_combination(
        precision_.width, count, [&](Index e) { return weighted_[e]; },
        [&](Index e) { return tile[gap[e].row]; }, sums.cross.columns()[j]);
  }
}

void ConditionalTile::solve(Range items, FillSums* sums) {
  items_ = items;
  rows_.read(reader_, items, tile_.columns());
  // Column by column, so that Ω is read once for the whole tile.
  sort_by_column();
  const Columns<const double> tile = tile_.factors();
  for (Index j = 0; j < precision_.size; ++j) {
    const Gap* gap = by_column_.data() + column_starts_[j];
    for_each_dot(
        precision_.width, precision_.columns.factors()[j],
        column_starts_[j + 1] - column_starts_[j], [&](Index e) { return tile[gap[e].row]; },
        [&](Index e, double dot) { values_[gap[e].at] = dot - precision_.pull[j]; });
  }
  sort_by_pattern();
  const Index count = Index(pattern_starts_.size()) - 1;
  Index small = 0;
  while (small < count && pattern(small).size() <= kLargestInLanes) ++small;
  for (const Range some : Tiling{{0, small}, kLanes<double>}) solve_patterns(some, several_, sums);
  for (const Range one : Tiling{{small, count}, 1}) solve_patterns(one, single_, sums);
}

void ConditionalTile::sort_by_column() {
  const Index count = rows_.gaps_before(items_.end) - rows_.gaps_before(items_.begin);
  values_.resize(count), by_column_.resize(count);
  column_starts_.assign(precision_.size + 2, 0);
  for (const Index j : Gaps{gaps(0).first, gaps(0).first + count}) ++column_starts_[j + 2];
  std::partial_sum(column_starts_.begin(), column_starts_.end(), column_starts_.begin());
  for (Index row = 0, at = 0; row < items_.size(); ++row) {
    for (const Index j : gaps(row)) by_column_[column_starts_[j + 1]++] = {row, at++};
  }
}

void ConditionalTile::sort_by_pattern() {
  order_.clear(), pattern_starts_.clear();
  for (Index row = 0; row < items_.size(); ++row) {
    std::uint64_t hash = 0;
    for (const Index j : gaps(row)) hash = (hash + std::uint64_t(j) + 1) * 0x9e3779b97f4a7c15;
    order_.push_back(std::uint64_t(gaps(row).size()) << 32 | hash >> 48 << 16 | std::uint64_t(row));
  }
  std::sort(order_.begin(), order_.end());
  for (Index i = 0; i < items_.size(); ++i) {
    const bool repeats =
        i > 0 && order_[i] >> 16 == order_[i - 1] >> 16 && gaps(member(i)) == gaps(member(i - 1));
    if (!repeats) pattern_starts_.push_back(i);
  }
  pattern_starts_.push_back(items_.size());
}

// Each lane of V takes one pattern. Those with fewer gaps than the last are padded with identity.
template <class V>
void ConditionalTile::solve_patterns(Range patterns, std::vector<V>& room, FillSums* sums) {
  constexpr Index kStep = sizeof(V) / sizeof(double);
  const Index size = pattern(patterns.end - 1).size(), entries = packed(size, 0);
  room.resize(std::max<std::size_t>(room.size(), entries + kSweptTogether * size));
  V *const a = room.data(), *const work = a + entries;
  const auto lane_of = [&](V* v, Index number) {
    return reinterpret_cast<double*>(v) + (number - patterns.begin);
  };
  std::fill_n(a, entries, V{});
  for (Index i = 0; i < size; ++i) a[packed(i, i)] += 1;
  Index most_rows = 0;
  for (Index number = patterns.begin; number < patterns.end; ++number) {
    const Gaps m = pattern(number);
    for (Index i = 1; i < m.size(); ++i) {
      const double* from = precision_.columns.factors()[m[i]];
      double* to = lane_of(a + packed(i, 0), number);
      for (Index j = 0; j < i; ++j) to[j * kStep] = from[m[j]];
    }
    most_rows = std::max(most_rows, pattern_starts_[number + 1] - pattern_starts_[number]);
  }
  sweep(a, size, work);  // now −C

  V *const given = work, *const fills = work + size;
  for (Index turn = 0; turn < most_rows; ++turn) {
    const auto for_each_gap = [&](const auto& visit) {
      for (Index number = patterns.begin; number < patterns.end; ++number) {
        if (pattern_starts_[number] + turn >= pattern_starts_[number + 1]) continue;
        const Index row = member(pattern_starts_[number] + turn);
        double* value = values(row);
        for (Index i = 0, end = gaps(row).size(); i < end; ++i) visit(value[i], i, number);
      }
    };
    std::fill_n(given, size, V{});
    for_each_gap([&](double value, Index i, Index number) { *lane_of(given + i, number) = value; });
    for (Index i = 0; i < size; ++i) {
      const V* row = a + packed(i, 0);
      V sum = row[i] * given[i];
      for (Index j = 0; j < i; ++j) sum += row[j] * given[j], fills[j] += row[j] * given[i];
      fills[i] = sum;
    }
    for_each_gap(
        [&](double& value, Index i, Index number) { value = *lane_of(fills + i, number); });
  }

  for (Index number = patterns.begin; sums && number < patterns.end; ++number) {
    double total = 0;
    for (Index i = pattern_starts_[number]; i < pattern_starts_[number + 1]; ++i)
      total += weight(member(i));
    const Gaps m = pattern(number);
    for (Index i = 0; i < m.size(); ++i) {
      const double* from = lane_of(a + packed(i, 0), number);
      double* to = sums->covariance.columns()[m[i]];
      for (Index j = 0; j <= i; ++j) to[m[j]] -= total * from[j * kStep];
    }
  }
}

void ConditionalTile::write_fills(double share) {
  const double* fill = values_.data();
  for (Index row = 0; row < items_.size(); ++row) {
    for (const Index j : gaps(row)) tile_.columns()[row][j] = share * *fill++;
  }
}

GapSums measure_covariance(const GappedRows& rows, const Imputer& model, bool observed,
                           Threads& threads) {
  struct Part {
    ConditionalTile tile;
    FillSums sums;
  };
  const Index p = rows.cols(), height = ConditionalTile::height_for(p);
  const PaddedPrecision precision(model, true);
  auto all = zeros<Matrix>(observed ? 3 * p + 2 : 2 * p + 1, p);
  // Each chunk must also repay adding its sums to the total.
  const double m = rows.gaps_per_item();
  const double cost = double(p) * (kReadCost + 6 * m) + m * (m * (m + 50) + 200);
  Chunks chunks(rows.items(), cost, height);
  chunks.size = std::max(chunks.size, round_up(Index(200 * double(p * p) / cost), height));
  chunks.state_bytes = 16 * double(p * p);
  for_each_tile(
      threads, chunks, height, [&] { return Part{{rows, precision}, FillSums(p)}; },
      [&](Part& part, Range items, Range) { part.tile.add_to(part.sums, items); },
      [&](Part& part) {
        for (Index j = 0; j < p; ++j) {
          auto cross = all.row(j).array(), covariance = all.row(p + j).array();
          drain(part.sums.cross.top(p).col(j).transpose(), cross);
          drain(part.sums.covariance.top(p).col(j).transpose(), covariance);
        }
        auto fills = all.row(2 * p).array();
        drain(part.sums.fills.transpose(), fills);
      });
  if (observed) all.bottomRows(p + 1) = observed_scatter(rows, precision.standardisation, threads);
  return {std::move(all), row_totals(rows), {}};
}

}  // namespace pcakit
