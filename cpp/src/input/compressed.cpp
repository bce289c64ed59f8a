#include "input/compressed.hpp"

#include <numeric>

#include "runtime/platform.hpp"

namespace pcakit {

namespace {

/// Whether these lines are consistent and ascend. Short lines make branches costly, so this counts
/// the descents among all of their entries, less those from one line to the next. That saves two
/// fifths of a transform to two components.
template <class I>
bool are_in_order(const SparseBlock& x, Range lines) {
  const auto at = [](const void* array, Index e) {
    return load<I>(static_cast<const char*>(array) + e * sizeof(I));
  };
  I unordered = 0;
  for (Index line = lines.begin; line < lines.end; ++line)
    unordered |= at(x.starts, line + 1) < at(x.starts, line);
  const Index first = at(x.starts, lines.begin), end = at(x.starts, lines.end);
  if (unordered || first < 0 || end > x.stored) return false;
  if (end == first) return true;

  I least = at(x.indices, first), greatest = least, descents = 0;
  for (Index e = first + 1; e < end; ++e) {
    const I index = at(x.indices, e);
    least = std::min(least, index), greatest = std::max(greatest, index);
    descents += index <= at(x.indices, e - 1);
  }
  for (Index line = lines.begin + 1; line < lines.end; ++line) {
    const Index start = at(x.starts, line), e = std::min(start, end - 1);
    const bool follows_another = (start > first) & (at(x.starts, line + 1) > start);
    descents -= follows_another & (at(x.indices, e) <= at(x.indices, std::max(e - 1, first)));
  }
  return descents == 0 && least >= 0 && greatest < line_width(x);
}

}  // namespace

bool check_indices(const SparseBlock& x, Threads& threads) {
  if (x.index_dtype != DType::i32 && x.index_dtype != DType::i64) {
    throw InvalidInput("sparse indices must be signed integers of 32 or 64 bits");
  }
  const Index lines = line_count(x), width = line_width(x);
  const char* line_name = x.by_rows ? "row " : "column ";
  std::atomic<bool> ascending{true};
  const double cost = 8 * (1 + double(x.stored) / double(lines + 1));
  threads.for_each(Chunks(lines, cost), [&](Index begin, Index end) {
    const auto in_order =
        x.index_dtype == DType::i32 ? are_in_order<std::int32_t> : are_in_order<std::int64_t>;
    if (!x.counts && in_order(x, {begin, end})) return;
    for (Index line = begin; line < end; ++line) {
      const Index first = index_at(x, x.starts, line), next = index_at(x, x.starts, line + 1);
      const Index count = x.counts ? index_at(x, x.counts, line) : 0;
      if (first < 0 || next < first || next > x.stored || count < 0 || count > next - first) {
        throw InvalidInput(text("the sparse matrix is inconsistent: ", line_name, line,
                                " claims entries ", first, " to ", next, " of ", x.stored));
      }
      const Range entries = entries_of(x, line);
      for (Index e = entries.begin, previous = -1; e < entries.end; ++e) {
        const Index index = index_at(x, x.indices, e);
        if (index < 0 || index >= width) {
          throw InvalidInput(text("the sparse matrix is inconsistent: ", line_name, line,
                                  " has index ", index, ", outside 0 to ", width - 1));
        }
        if (index <= std::exchange(previous, index))
          ascending.store(false, std::memory_order_relaxed);
      }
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

OtherLayout::OtherLayout(const SparseBlock& x, Threads& threads) {
  const Index lines = line_count(x), width = line_width(x);
  require_memory(16 * (double(x.stored) + double(width)), "reordering this sparse matrix",
                 "pass it as CSR with sorted indices and no duplicates");
  const auto for_each_line = [&](const auto& visit) {
    for (Index line = 0; line < lines; ++line) {
      if (line % 256 == 0) threads.monitor.checkpoint(double(line) / double(lines));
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
