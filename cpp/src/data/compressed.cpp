#include "data/compressed.hpp"

#include <numeric>

#include "runtime/machine.hpp"

namespace pcakit {

namespace {

template <class I>
bool ascends(const void* indices, Range entries) {
  const auto at = [=](Index e) {
    return load<I>(static_cast<const char*>(indices) + e * sizeof(I));
  };
  I descents = 0;
  for (Index e = entries.begin + 1; e < entries.end; ++e) descents |= at(e) <= at(e - 1);
  return descents == 0;
}

}  // namespace

bool check_indices(const SparseBlock& x, Team& team) {
  if (x.index_dtype != DType::i32 && x.index_dtype != DType::i64) {
    throw InvalidInput("sparse indices must be signed integers of 32 or 64 bits");
  }
  const Index lines = line_count(x), width = line_width(x);
  const char* line_name = x.by_rows ? "row " : "column ";
  const bool narrow = x.index_dtype == DType::i32;
  const auto check_index = [&](Index entry, Index line) {
    const Index index = index_at(x, x.indices, entry);
    if (index >= 0 && index < width) return;
    throw InvalidInput(text("the sparse matrix is inconsistent: ", line_name, line, " has index ",
                            index, ", outside 0 to ", width - 1));
  };
  std::atomic<bool> ascending{true};
  const double cost = 8 * (1 + double(x.stored) / double(lines + 1));
  team.for_each(Chunks(lines, cost), [&](Index begin, Index end) {
    for (Index line = begin; line < end; ++line) {
      const Index first = index_at(x, x.starts, line), next = index_at(x, x.starts, line + 1);
      const Index count = x.counts ? index_at(x, x.counts, line) : 0;
      if (first < 0 || next < first || next > x.stored || count < 0 || count > next - first) {
        throw InvalidInput(text("the sparse matrix is inconsistent: ", line_name, line,
                                " claims entries ", first, " to ", next, " of ", x.stored));
      }
      const Range entries = entries_of(x, line);
      if (entries.size() == 0) continue;
      if (!(narrow ? ascends<std::int32_t>(x.indices, entries)
                   : ascends<std::int64_t>(x.indices, entries))) {
        ascending.store(false, std::memory_order_relaxed);
        for (Index e = entries.begin; e < entries.end; ++e) check_index(e, line);
      }
      check_index(entries.begin, line), check_index(entries.end - 1, line);
    }
  });
  return ascending;
}

Array filled_share(const SparseBlock& x) {
  const Index rows = x.by_rows ? std::min<Index>(x.rows, 32) : x.rows;
  Array count = Array::Zero(x.cols);
  if (x.by_rows) {
    for (Index i = 0; i < rows; ++i) {
      for_each_entry(x, i * x.rows / rows, [&](Index j, auto) { ++count[j]; });
    }
  } else {
    for (Index j = 0; j < x.cols; ++j) count[j] = double(entries_of(x, j).size());
  }
  return count / double(rows);
}

OtherLayout::OtherLayout(const SparseBlock& x, Team& team) {
  const Index lines = line_count(x), width = line_width(x);
  require_memory(16 * (double(x.stored) + double(width)), "reordering this sparse matrix",
                 "pass it as CSR with sorted indices and no duplicates");
  const auto for_each_line = [&](const auto& visit) {
    for (Index line = 0; line < lines; ++line) {
      if (line % 256 == 0) team.checkpoint(double(line) / double(lines));
      visit(line);
    }
  };

  // A counting sort. Lines are visited in order, so duplicates arrive one after the other.
  starts_.assign(width + 1, 0);
  for_each_line(
      [&](Index line) { for_each_entry(x, line, [&](Index i, auto) { ++starts_[i + 1]; }); });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  values_.resize(starts_.back());
  indices_.resize(starts_.back());
  counts_.assign(width, 0);
  for_each_line([&](Index line) {
    for_each_entry(x, line, [&](Index i, auto number) {
      const double value = double(number);
      if (std::isfinite(value) && deviation(number, value) != 0) {
        throw InvalidInput(text("the sparse value ", value, " does not fit float64 exactly; ",
                                "convert the matrix to float64"));
      }
      Index e = starts_[i] + counts_[i];
      if (counts_[i] > 0 && indices_[e - 1] == line) {
        values_[e - 1] += value;
      } else {
        values_[e] = value;
        indices_[e] = line;
        ++counts_[i];
      }
    });
  });
  block_ = {values_.data(), DType::f64, indices_.data(), starts_.data(), DType::i64,
            x.rows,         x.cols,     starts_.back(),  !x.by_rows,     counts_.data()};
}

}  // namespace pcakit
