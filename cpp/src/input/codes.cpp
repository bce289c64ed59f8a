#include "input/codes.hpp"

namespace pcakit {

void read_slots(const DenseBlock& factor, const char* first, Index count, Slot* __restrict slots) {
  const std::uint64_t origin = *factor.first_level, cols = factor.cols;
  const Slot gap = gap_slot(factor);
  visit_dtype(factor.dtype, [&](auto number) {
    using S = decltype(number);
    if constexpr (std::is_integral_v<S>) {
      const auto walk = [=](Index step, bool swapped) {
        for (Index i = 0; i < count; ++i) {
          const auto code = std::int64_t(read_number<S>(first + i * step, swapped));
          // A level before the first wraps round to a large number.
          slots[i] = code < 0 ? gap : Slot(std::min(std::uint64_t(code) - origin, cols));
        }
      };
      // With constants, the usual case vectorises.
      const bool plain = factor.row_stride == sizeof(S) && !factor.byte_swapped;
      plain ? walk(sizeof(S), false) : walk(factor.row_stride, factor.byte_swapped);
    }
  });
}

SplitView::SplitView(const DataView& view) {
  for (const DataView::Strip& strip : view.strips()) {
    if (is_long_factor(strip) && !view.sparse()) {
      factors.push_back(&strip);
      continue;
    }
    dense.append(DataView(strip.blocks));
    for (Index j = 0; j < strip.cols; ++j) dense_cols.push_back(strip.first_col + j);
  }
}

}  // namespace pcakit
