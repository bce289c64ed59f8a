#include "data/non_finite.hpp"

namespace pcakit {
namespace {

/// Remembers the first fault in reading order, whatever order the cells come in.
struct Scan {
  template <class S>
  void look(Index row, Index col, S number) {
    if constexpr (!std::is_integral_v<S>) {
      const double x = double(number);
      if (std::isfinite(x) || !sample.uses(row)) return;
      if (marks && std::isnan(x)) {
        marks[row] = kNaN;
      } else if (!first || std::pair(row, col) < std::pair(first->row, first->column)) {
        first.emplace(row, col, std::isnan(x));
      }
    }
  }

  void look_at(const DenseBlock& block, Index first_row, Index first_col, Range rows) {
    visit_dtype(block.dtype, [&](auto number) {
      const auto cell = [&](Index i, Index j) {
        const char* at =
            static_cast<const char*>(block.data) + i * block.row_stride + j * block.col_stride;
        look(first_row + i, first_col + j, read_number<decltype(number)>(at, block.byte_swapped));
      };
      const Index top = std::max<Index>(rows.begin - first_row, 0);
      const Index bottom = std::min(rows.end - first_row, block.rows);
      if (block.cols > 1 && std::abs(block.col_stride) < std::abs(block.row_stride)) {
        for (Index i = top; i < bottom; ++i) {
          for (Index j = 0; j < block.cols; ++j) cell(i, j);
        }
      } else {
        for (Index j = 0; j < block.cols; ++j) {
          for (Index i = top; i < bottom; ++i) cell(i, j);
        }
      }
    });
  }

  const Sample& sample;
  double* marks;
  std::optional<NonFinite> first;
};

void scan(const Sample& sample, double* marks) {
  Scan start{sample, marks, {}};
  if (const auto& x = sample.view().sparse()) {
    for (Index line = 0; line < line_count(*x); ++line) {
      for_each_entry(*x, line, [&](Index i, auto number) {
        x->by_rows ? start.look(line, i, number) : start.look(i, line, number);
      });
    }
  }
  const Index last_row = start.first ? start.first->row + 1 : sample.rows();
  sample.team().reduce(
      Chunks(last_row, 16 * double(sample.cols()), 64), [&] { return Scan{sample, marks, {}}; },
      [&](Scan& part, Index begin, Index end) {
        for (const DataView::Strip& strip : sample.view().strips()) {
          for (std::size_t b = 0; b < strip.blocks.size() && strip.first_rows[b] < end; ++b) {
            part.look_at(strip.blocks[b], strip.first_rows[b], strip.first_col, {begin, end});
          }
        }
      },
      [](const Scan& part) {
        if (part.first) throw *part.first;
      });
  if (start.first) throw *start.first;
}

}  // namespace

void reject_non_finite(const Sample& sample) { scan(sample, nullptr); }

void reject_unless_missing(const Sample& sample, Missing missing) {
  std::vector<double> marks(missing == Missing::drop ? sample.rows() : 0);
  scan(sample, marks.empty() ? nullptr : marks.data());
}

void mark_missing(const Sample& sample, double* marks) { scan(sample, marks); }

}  // namespace pcakit
