#include "input/whole_numbers.hpp"

#include "input/tile_reader.hpp"

namespace pcakit {
namespace {

/// The size of x, or infinity if it is not whole. X is a double or a vector of them.
template <class X>
X size_if_whole(X x) {
  const X size = x < 0 ? -x : x, nearest = (size + 0x1p52) - 0x1p52;
  return ((nearest == size) | (size >= 0x1p52)) ? size : X{} + kInfinity;
}

/// Strikes out candidates as it meets their fractions. Any number of threads may look at once.
class Search {
 public:
  Search(const WeightedData& data, const std::vector<Index>& candidates, const Vector& epsilon)
      : data_(data), epsilon_(epsilon), whole_(data.cols()) {
    for (const Index j : candidates) whole_[j].store(true, std::memory_order_relaxed);
  }

  bool is_whole(Index j) const { return whole_[j].load(std::memory_order_relaxed); }

  void look_at_sparse() {
    const SparseBlock& x = *data_.view().sparse();
    data_.threads().for_each(
        Chunks(line_count(x), 32 * double(x.stored) / double(line_count(x) + 1)),
        [&](Index begin, Index end) {
          for (Index line = begin; line < end; ++line) {
            for_each_entry(x, line, [&](Index i, auto number) {
              const Index row = x.by_rows ? line : i, j = x.by_rows ? i : line;
              if (is_whole(j) && data_.uses(row)) note(j, size_if_whole(double(number)));
            });
          }
        });
  }

  /// One row settles nearly every column of real numbers, so the pass seldom has anything to do.
  void look_at_dense(Range cols) {
    Index first = 0;
    while (!data_.uses(first)) ++first;
    data_.for_each_dense(first, cols, [&](Index j, auto x) { note(j, size_if_whole(double(x))); });
    if (still_whole(cols).size() <= 0) return;

    const Standardisation as_stored = Standardisation::identity(data_.cols());
    const TileReader<double> reader(data_.view(), as_stored, false);
    data_.threads().for_each(
        Chunks(data_.rows(), 16 * double(still_whole(cols).size()), kSide),
        [] { return Panels<double>(kSide, kSide); },
        [&](Panels<double>& tile, Index begin, Index end) {
          for (const Range rows : Tiling{{begin, end}, kSide}) {
            for (const Range slab : Tiling{cols, kSide}) {
              const Range some = still_whole(slab);
              if (some.size() <= 0) continue;
              reader.read(rows, some, tile);
              look_at(tile, rows, some);
            }
          }
        });
  }

 private:
  static constexpr Index kSide = 64, W = kLanes<double>;

  void note(Index j, double size) {
    if (is_whole(j) && !(size * epsilon_[j] <= 2))
      whole_[j].store(false, std::memory_order_relaxed);
  }

  /// From the first to the last of these columns that is still a candidate.
  Range still_whole(Range cols) const {
    while (cols.size() > 0 && !is_whole(cols.begin)) ++cols.begin;
    while (cols.size() > 0 && !is_whole(cols.end - 1)) --cols.end;
    return cols;
  }

  void look_at(const Panels<double>& tile, Range rows, Range cols) {
    for (const Range lanes : Tiling{cols, W}) {
      Vec<double> largest{};
      for (Index i = 0; i < rows.size(); ++i) {
        const auto size = size_if_whole(load<Vec<double>>(tile.at(i, lanes.begin - cols.begin)));
        if (data_.uses(rows.begin + i)) largest = size > largest ? size : largest;
      }
      for (Index i = 0; i < lanes.size(); ++i) note(lanes.begin + i, largest[i]);
    }
  }

  const WeightedData& data_;
  const Vector& epsilon_;
  std::vector<std::atomic<bool>> whole_;
};

}  // namespace

void clear_exact_columns(const WeightedData& data, const std::vector<Index>& candidates,
                         Vector& epsilon) {
  if (candidates.empty() || data.count() == 0) return;
  Search search(data, candidates, epsilon);
  const Index sparse_cols = data.view().sparse() ? data.view().sparse()->cols : 0;
  if (candidates.front() < sparse_cols) search.look_at_sparse();
  if (candidates.back() >= sparse_cols) {
    search.look_at_dense({std::max(candidates.front(), sparse_cols), candidates.back() + 1});
  }
  for (const Index j : candidates) epsilon[j] *= !search.is_whole(j);
}

}  // namespace pcakit
