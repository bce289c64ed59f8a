// A view with its weights, checked and ready for passes.
#pragma once

#include <memory>

#include "input/codes.hpp"
#include "input/compressed.hpp"
#include "input/strips.hpp"
#include "input/weights.hpp"

namespace pcakit {

struct DataInParts;

/// The rows that a call works on.
class WeightedData {
 public:
  /// Checks the weights and the sparse indices. Under Missing::drop, rows with NaN get weight 0.
  WeightedData(DataView view, Weights weights, Threads& threads)
      : WeightedData(std::move(view), weights, threads.monitor.options().missing, threads) {}

  /// The rows to apply a model to. Those with NaN are kept, and come out as NaN.
  static WeightedData of_every_row(DataView view, Threads& threads) {
    return {std::move(view), {}, Missing::raise, threads};
  }

  /// A root, a factor or a basis. It is not centred, and reading it is not counted as a pass.
  static WeightedData derived(DataView view, Threads& threads);

  /// Some columns of `whole`, with its weights. `whole` must outlive the result.
  WeightedData(DataView view, const WeightedData& whole, bool needs_centring);

  /// Data that is not at hand, so that view() is empty. `parts` must outlive the result.
  WeightedData(const DataInParts& parts, Threads& threads);

  WeightedData(WeightedData&&) = default;

  const DataView& view() const { return view_; }
  /// Null, unless the data is read in parts.
  const DataInParts* parts() const { return parts_; }
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Threads& threads() const { return *threads_; }

  const double* weights() const { return weights_; }
  bool uses(Index row) const { return !weights_ || weights_[row] > 0; }
  Index count() const { return totals_.count; }
  Index dropped() const { return dropped_; }
  double weight() const { return totals_.sum; }
  double unit_weight() const { return totals_.unit; }
  double log_weight() const { return totals_.log_sum; }

  /// Whether reading these rows counts as a pass.
  bool is_data() const { return is_data_; }
  bool needs_centring() const { return needs_centring_; }

  /// The sparse block in the given layout, sorted and without duplicates. Copies only if it must.
  const SparseBlock& sparse(bool by_rows) const;
  /// The layout that costs the least to have.
  bool sparse_by_rows() const { return view_.sparse()->by_rows == sorted_; }

  /// Calls visit(column, value) for the dense columns among `cols` of a row.
  template <class Visit>
  void for_each_dense(Index row, Range cols, const Visit& visit) const {
    for (const DataView::Strip& strip : StripsOver(view_, cols)) {
      const auto& tops = strip.first_rows;
      const auto b = std::upper_bound(tops.begin(), tops.end(), row) - tops.begin() - 1;
      const DenseBlock& block = strip.blocks[b];
      const char* first = static_cast<const char*>(block.data) + (row - tops[b]) * block.row_stride;
      const Index left = strip.first_col, end = std::min(strip.cols, cols.end - left);
      const Index begin = std::max<Index>(cols.begin - left, 0);
      if (block.first_level) {
        Slot slot;
        read_slots(block, first, 1, &slot);
        for (Index j = begin; j < end; ++j)
          visit(left + j, indicator(slot, Slot(j), gap_slot(block)));
        continue;
      }
      visit_dtype(block.dtype, [&](auto number) {
        const auto walk = [&](Index step, bool swapped) {
          for (Index j = begin; j < end; ++j) {
            visit(left + j, read_number<decltype(number)>(first + j * step, swapped));
          }
        };
        // With constants, the usual case vectorises.
        const bool plain = block.col_stride == sizeof number && !block.byte_swapped;
        plain ? walk(sizeof number, false) : walk(block.col_stride, block.byte_swapped);
      });
    }
  }

  /// These columns of one row, rounded to doubles. They must include any sparse ones.
  void read_row(Index row, Range cols, double* values) const;

  /// The type of each column.
  std::vector<DType> dtypes() const;

 private:
  WeightedData(DataView view, Threads& threads);
  WeightedData(DataView view, Weights weights, Missing missing, Threads& threads);

  DataView view_;
  Index rows_ = view_.rows(), cols_ = view_.cols();
  const DataInParts* parts_ = nullptr;
  Threads* threads_;
  const double* weights_ = nullptr;
  std::vector<double> own_weights_;
  WeightTotals totals_;
  Index dropped_ = 0;
  bool is_data_ = true, needs_centring_ = true, sorted_ = true;
  mutable std::shared_ptr<OtherLayout> copies_[2];  // by columns, by rows
};

}  // namespace pcakit
