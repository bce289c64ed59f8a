#include "matrix/strip_scatter.hpp"

#include <numeric>

#include "kernels/panels.hpp"
#include "kernels/strip_products.hpp"
#include "runtime/double_double.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {
namespace {

/// The longest run of products that is summed in T. Sparse data repeats a few values, whose
/// rounding adds up, so this is shorter than for dense data.
constexpr Index kRun = 64;

/// The columns from the fullest to the emptiest, as some spread-out lines show them. An entry is
/// multiplied by the columns before its own, so most entries then meet few.
struct ColumnOrder {
  template <class T>
  explicit ColumnOrder(const SparseReader<T>& reader)
      : columns(reader.width()), places(reader.width()), before(reader.width() + 1) {
    const Index sampled = std::min(reader.lines(), kStripRows);
    Array filled = Array::Constant(reader.width(), 1 / double(sampled));
    SparseLine<T> line(reader.width());
    for (Index i = 0; i < sampled; ++i) {
      reader.read(i * reader.lines() / sampled, line);
      for (Index e = 0; e < line.size; ++e) filled[line.index[e]] += 1 / double(sampled);
    }
    std::iota(columns.begin(), columns.end(), 0);
    std::stable_sort(columns.begin(), columns.end(),
                     [&](Index a, Index b) { return filled[a] > filled[b]; });
    for (Index place = 0; place < reader.width(); ++place) {
      places[columns[place]] = std::uint32_t(place);
      before[place + 1] = before[place] + filled[columns[place]];
    }
  }

  std::vector<Index> columns;         // at each place
  std::vector<std::uint32_t> places;  // of each column
  std::vector<double> before;         // a line's mean number of entries before each place
};

/// Up to kStripRows lines, with their entries sorted by the places of their columns.
template <class T>
class SortedBlock {
 public:
  explicit SortedBlock(Index cols) : sums(cols), starts_(cols + 2), line_(cols) {}

  void read(const SparseReader<T>& reader, Range lines, const ColumnOrder& order) {
    const auto for_each_entry = [&, places = order.places.data()](const auto& visit) {
      for (Index i = 0; i < lines.size(); ++i) {
        reader.read(lines.begin + i, line_);
        const std::uint32_t* index = line_.index;
        const T* value = line_.value;
        for (Index e = 0, size = line_.size; e < size; ++e) visit(i, places[index[e]], value[e]);
      }
    };
    // A counting sort. Filling moves each start on to the next one, so they are counted one ahead.
    std::fill(starts_.begin(), starts_.end(), 0);
    Index* const next = starts_.data() + 1;
    for_each_entry([=](Index, Index place, T) { ++next[place + 1]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    entries_.resize(std::max(Index(entries_.size()), starts_.back()));
    for_each_entry([=, to = entries_.data()](Index row, Index place, T value) {
      to[next[place]++] = {std::uint32_t(row * kStripWidth<T>), value};
    });
    add_sums(&reader.outer[lines.begin]);
  }

  /// Writes the columns at `places` into `strip`, or zeros over them again if `erase`.
  void spread(Range places, T* strip, bool erase) const {
    for (Index place = places.begin; place < places.end; ++place) {
      for (Index e = starts_[place]; e < starts_[place + 1]; ++e)
        strip[entries_[e].offset + place - places.begin] = erase ? T(0) : entries_[e].value;
    }
  }

  /// Calls take(place, sums) for each run of each column's products with the strip.
  template <class Take>
  PCAKIT_INLINE void multiply(Range places, const T* strip, const Take& take) const {
    alignas(kCacheLine) T products[kStripWidth<T>];
    for (Index place = places.begin; place < places.end; ++place) {
      for (const Range run : Tiling{{starts_[place], starts_[place + 1]}, kRun}) {
        times_strip(&entries_[run.begin], run.size(), strip, products);
        take(place, products);
      }
    }
  }

  ColumnSums sums;  // of this block, by place

 private:
  void add_sums(const double* roots) {
    for (Index place = 0; place < sums.table.rows(); ++place) {
      Vec<double, 2> total{};
      double absolute = 0;
      // Short runs keep a sum of equal numbers from drifting.
      for (const Range run : Tiling{{starts_[place], starts_[place + 1]}, 32}) {
        Vec<double, 2> part{};
        for (Index e = run.begin; e < run.end; ++e) {
          const double x = entries_[e].value;
          part += x * Vec<double, 2>{roots[entries_[e].offset / kStripWidth<T>], x};
          absolute += std::abs(x);
        }
        total += part;
      }
      sums.table.row(place) << total[0], total[1], absolute;
    }
  }

  std::vector<Index> starts_;
  std::vector<StripEntry<T>> entries_;
  SparseLine<T> line_;
};

/// The products of one strip with some of the columns from its own on. One thread owns them.
template <class T>
struct StripSums {
  static constexpr Index kWidth = kStripWidth<T>;
  /// Runs of doubles are added without error, since millions of lines may share a column.
  static constexpr bool kExact = std::is_same_v<T, double>;

  void add(const SortedBlock<T>& block, T* dense) {
    if (totals.size() == 0) totals = Array(Array::Zero((1 + kExact) * kWidth * places.size()));
    block.spread(strip, dense, false);
    block.multiply(places, dense, [this](Index place, const T* run) {
      double* high = at(place);
      for (Index j = 0; j < kWidth; j += kLanes<T>) {
        if constexpr (kExact) {
          DoubleDouble<Vec<T>> sum{load<Vec<T>>(high + j), load<Vec<T>>(high + kWidth + j)};
          sum.add(load<Vec<T>>(run + j));
          store(high + j, sum.high), store(high + kWidth + j, sum.low);
        } else {
          add_lanes(high + j, run + j);
        }
      }
    });
    block.spread(strip, dense, true);
  }

  double total(Index place, Index j) { return at(place)[j] + (kExact ? at(place)[kWidth + j] : 0); }
  double* at(Index place) { return &totals[(1 + kExact) * kWidth * (place - places.begin)]; }

  Range strip, places;
  Array totals{};
};

/// Cuts each strip's columns into parts of about equal work, enough of them for many threads.
template <class T>
std::vector<StripSums<T>> cut_into_parts(const ColumnOrder& order) {
  const std::vector<double>& before = order.before;
  const Index p = Index(order.columns.size());
  const Tiling strips{{0, p}, kStripWidth<T>};
  double work = 0;
  for (const Range strip : strips) work += before[p] - before[strip.begin];
  std::vector<StripSums<T>> parts;
  for (const Range strip : strips) {
    // Each part makes the strip dense again, which must not outweigh its products.
    const double share = std::max(work / 64, 2 * (before[strip.end] - before[strip.begin]));
    for (Index first = strip.begin, end; first < p; first = end) {
      const auto full = std::lower_bound(before.begin(), before.end() - 1, before[first] + share);
      end = full - before.begin();
      parts.push_back({strip, {first, end}});
    }
  }
  return parts;
}

template <class T>
void add_lines(const SparseReader<T>& reader, const ColumnOrder& order,
               std::vector<StripSums<T>>& parts, ColumnSums& sums, Threads& threads) {
  const Index p = reader.width(), n = reader.lines();
  const double entries = double(kStripRows) * (order.before[p] + 1);
  const Index fitting = Index(kSortedEntryBytes / (entries * sizeof(StripEntry<T>))) / 2 * 2;
  std::vector<SortedBlock<T>> blocks;
  while (Index(blocks.size()) <
         std::min(std::clamp<Index>(fitting, 2, 64), ceil_div(n, kStripRows)))
    blocks.emplace_back(p);

  // Threads sort a few blocks together, and then each takes some parts of the one matrix.
  std::vector<DoubleDouble<>> totals(3 * p);
  for (const Range round : Tiling{{0, n}, Index(blocks.size()) * kStripRows}) {
    const Tiling lines{round, kStripRows};
    const double sorted = entries * double(lines.count());
    threads.monitor.set_stage(double(round.begin) / double(n));
    threads.for_each(Chunks::one_each(lines.count(), sorted * kSortCost),
                     [&](Index b, Index) { blocks[b].read(reader, lines[b], order); });
    threads.for_each(
        Chunks::one_each(Index(parts.size()), sorted * double(p)),
        [] { return AlignedBuffer<T>(kStripRows * kStripWidth<T>); },
        [&](AlignedBuffer<T>& dense, Index part, Index) {
          for (Index b = 0; b < lines.count(); ++b) parts[part].add(blocks[b], dense.get());
        });
    for (Index b = 0; b < lines.count(); ++b) {
      for (Index i = 0; i < 3 * p; ++i) totals[i].add(blocks[b].sums.table(i));
    }
  }
  threads.monitor.set_stage({});
  for (Index i = 0; i < 3 * p; ++i) sums.table(order.columns[i % p], i / p) = totals[i].value();
}

/// The matrix is filled by places, and then each column is put in order where it belongs.
template <class T>
ColMatrix assemble(std::vector<StripSums<T>>& parts, const ColumnOrder& order, Threads& threads) {
  const Index p = Index(order.columns.size());
  auto matrix = unwritten<ColMatrix>(p, p);
  const Index* column = order.columns.data();
  threads.for_each(
      Chunks::one_each(Index(parts.size()), double(kReadCost * p * p)), [&](Index number, Index) {
        StripSums<T>& part = parts[number];
        for (Index i = part.places.begin; i < part.places.end; ++i) {
          for (Index j = part.strip.begin; j < std::min(i + 1, part.strip.end); ++j) {
            matrix(i, column[j]) = matrix(j, column[i]) = part.total(i, j - part.strip.begin);
          }
        }
      });
  threads.for_each(Chunks(p, double(kReadCost * p)), [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) {
      const Array by_place = matrix.col(j);
      for (Index i = 0; i < p; ++i) matrix(column[i], j) = by_place[i];
    }
  });
  return matrix;
}

}  // namespace

template <class T>
ColMatrix scatter_by_strips(const SparseReader<T>& reader, ColumnSums& sums, Threads& threads) {
  const ColumnOrder order(reader);
  std::vector<StripSums<T>> parts = cut_into_parts<T>(order);
  add_lines(reader, order, parts, sums, threads);
  return assemble(parts, order, threads);
}

template ColMatrix scatter_by_strips(const SparseReader<float>&, ColumnSums&, Threads&);
template ColMatrix scatter_by_strips(const SparseReader<double>&, ColumnSums&, Threads&);

}  // namespace pcakit
