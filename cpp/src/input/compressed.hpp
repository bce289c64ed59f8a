// Sparse blocks: checking them, and bringing them into the form that the passes walk.
#pragma once

#include <vector>

#include "input/number.hpp"
#include "kernels/panels.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

/// A line is a row of CSR or a column of CSC.
inline Index line_count(const SparseBlock& x) { return x.by_rows ? x.rows : x.cols; }
inline Index line_width(const SparseBlock& x) { return x.by_rows ? x.cols : x.rows; }

inline Index index_at(const SparseBlock& x, const void* array, Index position) {
  const char* bytes = static_cast<const char*>(array);
  return x.index_dtype == DType::i32 ? load<std::int32_t>(bytes + 4 * position)
                                     : load<std::int64_t>(bytes + 8 * position);
}

/// Where a line's entries are stored.
inline Range entries_of(const SparseBlock& x, Index line) {
  const Index begin = index_at(x, x.starts, line);
  return {begin, x.counts ? begin + index_at(x, x.counts, line) : index_at(x, x.starts, line + 1)};
}

/// Where a sorted line's entries at these positions are stored.
inline Range entries_of(const SparseBlock& x, Index line, Range positions) {
  const Range all = entries_of(x, line);
  const auto first_from = [&](Index position) {
    Range left = all;
    while (left.size() > 0) {
      const Index middle = left.begin + left.size() / 2;
      index_at(x, x.indices, middle) < position ? left.begin = middle + 1 : left.end = middle;
    }
    return left.begin;
  };
  return {positions.begin > 0 ? first_from(positions.begin) : all.begin,
          positions.end < line_width(x) ? first_from(positions.end) : all.end};
}

/// Calls visit(position in the line, value) for each of these entries.
template <class Visit>
void for_each_entry(const SparseBlock& x, Range entries, const Visit& visit) {
  const auto* indices = static_cast<const char*>(x.indices);
  const auto* values = static_cast<const char*>(x.values);
  visit_dtype(x.dtype, [&](auto number) {
    using S = decltype(number);
    const auto walk = [&](auto index) {
      for (Index e = entries.begin; e < entries.end; ++e) {
        visit(Index(load<decltype(index)>(indices + e * sizeof index)),
              read_number<S>(values + e * sizeof(S)));
      }
    };
    x.index_dtype == DType::i32 ? walk(std::int32_t{}) : walk(std::int64_t{});
  });
}

template <class Visit>
void for_each_entry(const SparseBlock& x, Index line, const Visit& visit) {
  for_each_entry(x, entries_of(x, line), visit);
}

/// Throws InvalidInput if the indices are inconsistent. Returns whether they ascend in each line.
bool check_indices(const SparseBlock& x, Threads& threads);

/// The share of rows with an entry in each column. For CSR, it is judged from a few rows.
Array filled_share(const SparseBlock& x);

/// A copy in the other layout, CSR for CSC and CSC for CSR, sorted and with duplicates added up.
class OtherLayout {
 public:
  OtherLayout(const SparseBlock& x, Threads& threads);
  OtherLayout(const OtherLayout&) = delete;

  const SparseBlock& block() const { return block_; }

 private:
  std::vector<double> values_;
  std::vector<std::int64_t> indices_, starts_, counts_;
  SparseBlock block_;
};

}  // namespace pcakit
