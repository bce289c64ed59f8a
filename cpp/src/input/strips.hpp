// Finding the strips that hold some columns.
#pragma once

#include "pcakit/data.hpp"
#include "runtime/range.hpp"

namespace pcakit {

/// The strips of a view that overlap a range of its columns.
class StripsOver {
 public:
  StripsOver(const DataView& view, Range cols) {
    using Strip = DataView::Strip;
    const auto& all = view.strips();
    begin_ = std::partition_point(
        all.begin(), all.end(), [&](const Strip& s) { return s.first_col + s.cols <= cols.begin; });
    end_ = std::partition_point(begin_, all.end(),
                                [&](const Strip& s) { return s.first_col < cols.end; });
  }

  auto begin() const { return begin_; }
  auto end() const { return end_; }

 private:
  std::vector<DataView::Strip>::const_iterator begin_, end_;
};

/// A view of some of the columns, which must hold all of a sparse block or none of it.
inline DataView columns_of(const DataView& view, Range cols) {
  DataView part = view.sparse() && cols.begin == 0 ? DataView(*view.sparse()) : DataView();
  for (const DataView::Strip& strip : StripsOver(view, cols)) {
    const Index left = std::max<Index>(cols.begin - strip.first_col, 0);
    std::vector<DenseBlock> blocks = strip.blocks;
    for (DenseBlock& block : blocks) {
      if (block.rows > 0)
        block.data = static_cast<const char*>(block.data) + left * block.col_stride;
      if (block.first_level) *block.first_level += left;
      block.cols = std::min(strip.cols, cols.end - strip.first_col) - left;
    }
    part.append(DataView(std::move(blocks)));
  }
  return part;
}

}  // namespace pcakit
