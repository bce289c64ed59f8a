// Sums over sparse lines that stay accurate however many lines there are.
//
// A thread adds a chunk of lines into an array that is too large to merge often, so a column that
// many lines share would get a long running sum, whose error grows with its length. So now and then
// a line sets aside the sums that it touches. The more often a sum is added to, the sooner that
// happens to it, and runs have the same mean length in every column.
#pragma once

#include <vector>

#include "runtime/double_double.hpp"
#include "runtime/random.hpp"

namespace pcakit {

/// True for one line in `mean_run`, a power of two, in no pattern that data could follow.
inline bool ends_runs(Index line, std::uint64_t mean_run = 64) {
  return (Random(std::uint64_t(line))() & (mean_run - 1)) == 0;
}

/// The sums that one thread has set aside from an array of T.
template <class T>
class FinishedRuns {
 public:
  /// Moves sums[at] here, and leaves zero.
  void take(T* sums, Index at) { runs_.emplace_back(at, std::exchange(sums[at], T(0))); }

 private:
  friend class LongSums;
  std::vector<std::pair<Index, T>> runs_;
};

/// The totals of such arrays, each with its rounding error beside it.
class LongSums {
 public:
  explicit LongSums(Index size) : high_(Array::Zero(size)), low_(Array::Zero(size)) {}

  /// Adds a thread's array and its finished runs, and clears both.
  template <class T>
  void absorb(T* __restrict sums, FinishedRuns<T>& finished) {
    double* __restrict high = high_.data(), * __restrict low = low_.data();
    const auto add = [=](Index at, double x) {
      const auto total = exact_sum(high[at], x);
      high[at] = total.high, low[at] += total.low;
    };
    for (Index at = 0, size = high_.size(); at < size; ++at) {
      const double x = std::exchange(sums[at], T(0));
      std::is_same_v<T, float> ? void(high[at] += x) : add(at, x);  // floats have no digits to lose
    }
    for (const auto& [at, x] : finished.runs_) add(at, x);
    finished.runs_.clear();
  }

  /// The totals, as the columns of a matrix with this many rows.
  Eigen::Map<const ColMatrix> finish(Index rows) {
    high_ += low_;
    low_ = Array();
    return {high_.data(), rows, rows > 0 ? high_.size() / rows : 0};
  }

 private:
  Array high_, low_;
};

}  // namespace pcakit
