#include "regression/packed_rows.hpp"

namespace pcakit {
namespace {

/// Each chunk has sums of its own, so it must have this many entries for each column.
constexpr double kEntriesPerMerged = 32;
constexpr Index kMostPackedChunks = 32;

/// Equal chunks, as many as a power of two that leaves each far more entries than columns to merge.
Chunks chunks_to_merge(Index rows, Index cols, double entries) {
  Index count = 2;
  while (count < kMostPackedChunks && entries > 2 * kEntriesPerMerged * double(count * cols))
    count *= 2;
  Chunks chunks(rows, kEntryCost * (entries / double(rows) + 4));
  chunks.size = ceil_div(rows, count);
  return chunks;
}

}  // namespace

PackedRows::PackedRows(const DesignRows& rows, const WeightedData& data,
                       const std::vector<Index>& columns, const Array& units)
    : threads_(rows.threads()),
      rows_(rows.rows()),
      offset_(rows.offset()(columns) * units),
      chunks_(chunks_to_merge(rows_, cols(), rows.mean_size() * double(rows_))),
      parts_(chunks_.count()) {
  const double entries = rows.mean_size() * double(rows_ + 1);
  require_memory(12 * (entries + double(rows_)) + 48 * double(cols() * chunks_.count()),
                 "iterating on these rows", "use fewer of them");
  std::vector<std::uint32_t> position(rows.cols());
  Array factors = Array::Zero(rows.cols());
  for (Index at = 0; at < cols(); ++at) {
    position[columns[at]] = std::uint32_t(at);
    factors[columns[at]] = units[at] / rows.scale()[columns[at]];
  }

  threads_.monitor.begin_pass();
  threads_.for_each(
      chunks_, [&] { return DesignRows::Cursor(rows); },
      [&](DesignRows::Cursor& cursor, Index begin, Index end) {
        Part& part = parts_[begin / chunks_.size];
        // Room that is never written costs nothing.
        const auto room = std::size_t(1.5 * entries / double(chunks_.count()));
        part.values.reserve(room), part.indices.reserve(room);
        advise_large_pages(part.values.data(), Index(room * sizeof(double)));
        advise_large_pages(part.indices.data(), Index(room * sizeof(std::uint32_t)));
        part.roots.resize(end - begin), part.sizes.resize(end - begin);
        part.cells.resize(cols()), part.lost.resize(cols());
        for (Index i = begin; i < end; ++i) {
          if (!data.uses(i)) continue;
          const double root = part.roots[i - begin] =
              data.weights() ? std::sqrt(data.weights()[i]) : 1;
          const SparseLine<double>& line = cursor.read(i);
          const std::size_t first = part.values.size();
          part.values.resize(first + line.size), part.indices.resize(first + line.size);
          double* const values = part.values.data() + first;
          std::uint32_t* const indices = part.indices.data() + first;
          std::uint32_t kept = 0;
          for (Index e = 0; e < line.size; ++e) {
            values[kept] = line.value[e] * factors[line.index[e]] * root;
            indices[kept] = position[line.index[e]];
            kept += values[kept] != 0;
          }
          part.values.resize(first + kept), part.indices.resize(first + kept);
          part.sizes[i - begin] = kept;
        }
      });
}

template <bool Exactly>
void PackedRows::sweep(Part& part, const Pair* y, Pair at_centre) {
  const double* value = part.values.data();
  const std::uint32_t* index = part.indices.data();
  Cell* const cells = part.cells.data();
  Pair squares{};
  DoubleDouble<Pair> sum;
  for (std::size_t i = 0; i < part.sizes.size(); ++i) {
    const Index size = part.sizes[i];
    Pair even = -part.roots[i] * at_centre, odd{};  // two chains, to hide the latency of adding
    for (Index e = 0; e + 1 < size; e += 2) {
      even += value[e] * cells[index[e]].x;
      odd += value[e + 1] * cells[index[e + 1]].x;
    }
    if (size % 2) even += value[size - 1] * cells[index[size - 1]].x;
    const Pair r = (y ? y[i] : Pair{}) - (even + odd);
    for (Index e = 0; e < size; ++e) {
      Pair& gradient = cells[index[e]].gradient;
      if constexpr (Exactly) {
        const auto total = exact_sum(gradient, value[e] * r);
        gradient = total.high, part.lost[index[e]] += total.low;
      } else {
        gradient += value[e] * r;
      }
    }
    squares += r * r, sum.add(part.roots[i] * r);
    value += size, index += size;
  }
  part.squares = squares, part.sum = sum;
}

// With B = M − √w·offsetᵀ for the stored M, Bᵀ·r = Mᵀ·r − offset·Σ √w·r.
PackedRows::Sums PackedRows::descend(const Pairs& x, const Pairs& y, bool exactly,
                                     Pairs& gradient) {
  Pair at_centre{};
  for (Index j = 0; j < cols(); ++j) at_centre += offset_[j] * x[j];
  threads_.monitor.begin_pass();
  threads_.for_each(chunks_, [&](Index begin, Index) {
    Part& part = parts_[begin / chunks_.size];
    for (Index j = 0; j < cols(); ++j) part.cells[j] = {x[j], Pair{}};
    if (exactly) std::fill(part.lost.begin(), part.lost.end(), Pair{});
    (exactly ? sweep<true> : sweep<false>)(part, y.empty() ? nullptr : &y[begin], at_centre);
  });

  Sums sums{};
  for (const Part& part : parts_) sums.squares += part.squares, sums.sum += part.sum.value();
  gradient.resize(cols());
  const Chunks columns(cols(), kEntryCost * double(parts_.size()));
  threads_.for_each(columns, [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) gradient[j] = -offset_[j] * sums.sum;
    for (const Part& part : parts_) {
      for (Index j = begin; j < end; ++j) gradient[j] += part.cells[j].gradient;
      for (Index j = begin; exactly && j < end; ++j) gradient[j] += part.lost[j];
    }
  });
  return sums;
}

}  // namespace pcakit
