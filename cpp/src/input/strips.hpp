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

}  // namespace pcakit
