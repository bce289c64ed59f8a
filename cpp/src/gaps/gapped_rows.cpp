#include "gaps/gapped_rows.hpp"

#include "input/strips.hpp"

namespace pcakit {
namespace {

DataView some_columns(const DataView& view, const std::vector<Index>& columns) {
  DataView chosen;
  for (std::size_t first = 0, end = 1; first < columns.size(); first = end++) {
    while (end < columns.size() && columns[end] == columns[end - 1] + 1) ++end;
    chosen.append(columns_of(view, {columns[first], columns[end - 1] + 1}));
  }
  return chosen;
}

/// The gaps that one thread has found in a chunk of rows.
struct FoundGaps {
  void look_at(Index row, Range cols, const double* values) {
    constexpr Index kRun = 64;
    std::vector<std::int32_t>& found = unfinished[row % kMarkedRows];
    for (const Range run : Tiling{{0, cols.size()}, kRun}) {
      const double* x = values + run.begin;
      if (all_finite(Eigen::Map<const Array>(x, run.size()))) continue;
      std::int32_t at[kRun];
      Index count = 0;
      for (Index j = 0; j < run.size(); ++j) {  // with no branch to mispredict
        at[count] = std::int32_t(cols.begin + run.begin + j);
        count += x[j] != x[j];
      }
      found.insert(found.end(), at, at + count);
      const auto is_infinite = [=](Index j) { return std::abs(x[j]) == kInfinity; };
      for (Index j = any_up_to(run.size(), is_infinite) ? 0 : kRun; j < run.size(); ++j) {
        const std::pair place(row, cols.begin + run.begin + j);
        if (is_infinite(j)) infinity = std::min(place, infinity.value_or(place));
      }
    }
  }

  void finish(Index row) {
    std::vector<std::int32_t>& found = unfinished[row % kMarkedRows];
    if (found.empty()) return;
    rows.emplace_back(row, Index(found.size()));
    columns.insert(columns.end(), found.begin(), found.end());
    found.clear();
  }

  std::vector<std::int32_t> unfinished[kMarkedRows], columns;
  std::vector<std::pair<Index, Index>> rows;        // each with its number of gaps
  std::optional<std::pair<Index, Index>> infinity;  // the first
};

}  // namespace

void check_gapped(const GappedView& x, Weights weights) {
  const Index n = x.values.rows(), p = x.values.cols();
  if (x.values.sparse() || (x.mask && x.mask->sparse()))
    throw InvalidInput("gaps in a sparse matrix cannot be filled; make it dense");
  if (p == 0) throw InvalidInput("X has no columns");
  if (p > std::numeric_limits<std::int32_t>::max()) throw InvalidInput("X has too many columns");
  if (x.mask && (x.mask->rows() != n || x.mask->cols() != p))
    throw InvalidInput(text("the mask must be ", n, " × ", p, ", as X is"));
  if (!weights.data) return;
  if (weights.size != n)
    throw InvalidInput(text("there are ", weights.size, " weights for ", n, " rows"));
  total_weights(weights.data, n);
}

GappedView select_columns(const GappedView& x, const std::vector<Index>& columns) {
  return {some_columns(x.values, columns),
          x.mask ? std::optional(some_columns(*x.mask, columns)) : std::nullopt};
}

GappedRows::GappedRows(const GappedView& x, const std::vector<Index>& columns, Weights weights,
                       EmptyRows empty_rows, Threads& threads)
    : view_(select_columns(x, columns)), weights_(weights), totals_{rows(), double(rows()), 0} {
  list_gaps(columns, empty_rows, threads);
  if (dropped_ > 0) weights_ = {own_weights_.data(), rows()};
  if (weights_.data) totals_ = total_weights(weights_.data, rows());
}

void GappedRows::list_gaps(const std::vector<Index>& columns, EmptyRows empty_rows,
                           Threads& threads) {
  const auto drop = [&](Index row) {
    for (Index i = 0; dropped_ == 0 && i < rows(); ++i) own_weights_.push_back(weight(i));
    own_weights_[row] = 0, ++dropped_;
  };
  for_each_marked_row(
      view_, Standardisation::identity(cols()), weights_, threads, [] { return FoundGaps(); },
      [&](FoundGaps& found, Index row, Range slab, const double* values) {
        found.look_at(row, slab, values);
        if (slab.end == cols()) found.finish(row);
      },
      [&](FoundGaps& found) {
        if (found.infinity)
          throw NonFinite(found.infinity->first, columns[found.infinity->second], false);
        auto next = found.columns.begin();
        for (const auto& [row, count] : found.rows) {
          if (count == cols() && empty_rows == EmptyRows::drop) {
            drop(row);
          } else {
            gaps_.insert(gaps_.end(), next, next + count);
            listed_.push_back(row), starts_.push_back(Index(gaps_.size()));
          }
          next += count;
        }
        found.rows.clear(), found.columns.clear();
      });
}

Range GappedRows::items_in(Range rows) const {
  const auto before = [&](Index row) {
    return std::lower_bound(listed_.begin(), listed_.end(), row) - listed_.begin();
  };
  return {before(rows.begin), before(rows.end)};
}

void GappedRows::read(const TileReader<double>& reader, Range items, Columns<double> to) const {
  for (Index first = items.begin, end = first + 1; first < items.end; first = end++) {
    while (end < items.end && row(end) == row(end - 1) + 1) ++end;
    reader.read_columns({0, cols()}, {row(first), row(end - 1) + 1},
                        to.from(0, first - items.begin));
  }
  for (Index item = items.begin; item < items.end; ++item) {
    for (const Index j : gaps(item)) to[item - items.begin][j] = 0;
  }
}

void GappedRows::read(const TileReader<double>& reader, Range rows, Range cols,
                      Panels<double>& tile) const {
  reader.read(rows, cols, tile);
  const Range items = items_in(rows);
  for (Index item = items.begin; item < items.end; ++item) {
    const Index i = row(item) - rows.begin;
    for (const Index j : gaps(item).within(cols)) *tile.at(i, j - cols.begin) = 0;
  }
}

}  // namespace pcakit
