// Dense data that needs no converting.
#pragma once

#include <optional>

#include "kernels/simd.hpp"
#include "pcakit/data.hpp"

namespace pcakit {

/// The rows or the columns of a view, each a contiguous and aligned array of T.
template <class T>
class ContiguousView {
 public:
  /// Nothing if the view is laid out otherwise, or its lines are shorter than a vector.
  static std::optional<ContiguousView> of(const DataView& view) {
    ContiguousView lines;
    lines.are_rows_ = view.is_row_major();
    const auto& strips = view.strips();
    const Index length = lines.are_rows_ ? view.cols() : view.rows();
    if (length < kLanes<T> || strips.empty() || (lines.are_rows_ && strips.size() > 1)) return {};
    for (const DataView::Strip& strip : strips) {
      const DenseBlock& block = strip.blocks.front();
      const Index step = lines.are_rows_ ? block.col_stride : block.row_stride;
      const Index stride = lines.are_rows_ ? block.row_stride : block.col_stride;
      const bool aligned = (reinterpret_cast<std::uintptr_t>(block.data) | stride) % sizeof(T) == 0;
      if (block.rows != view.rows() || block.dtype != dtype_of<T>() || block.byte_swapped ||
          step != sizeof(T) || !aligned) {
        return {};
      }
      lines.first_ = static_cast<const T*>(block.data);
      lines.stride_ = stride / Index(sizeof(T));
      for (Index j = 0; strips.size() > 1 && j < block.cols; ++j) {
        lines.scattered_.push_back(lines.first_ + j * lines.stride_);
      }
    }
    return lines;
  }

  bool are_rows() const { return are_rows_; }

  const T* operator[](Index line) const {
    return scattered_.empty() ? first_ + line * stride_ : scattered_[line];
  }

 private:
  bool are_rows_ = false;
  const T* first_ = nullptr;
  Index stride_ = 0;
  std::vector<const T*> scattered_;  // the columns, if they lie in several arrays
};

}  // namespace pcakit
