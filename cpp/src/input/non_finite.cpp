#include "input/non_finite.hpp"

namespace pcakit {
namespace {

/// Remembers the first fault in reading order, whatever order the cells come in.
struct Scan {
  template <class S>
  void look(Index row, Index col, S number) {
    if constexpr (!std::is_integral_v<S>) {
      const double x = double(number);
      if (std::isfinite(x) || !data.uses(row)) return;
      if (marks && std::isnan(x)) {
        marks[row] = kNaN;
      } else if (!first || std::pair(row, col) < std::pair(first->row, first->column)) {
        first.emplace(row, col, std::isnan(x));
      }
    }
  }

  /// Calls found(position, number) for what is not finite among these numbers.
  template <class S, class Found>
  static void search(const char* first, Index count, Index step, bool swapped, const Found& found) {
    constexpr Index kPiece = 32;
    const bool plain = step == sizeof(S) && !swapped;
    for (const Range piece : Tiling{{0, count}, kPiece}) {
      const auto is_bad = [from = first + piece.begin * step](Index i) {
        const S x = read_number<S>(from + i * sizeof(S));
        return x - x != S(0);
      };
      if (plain && piece.size() == kPiece && !any_up_to(kPiece, is_bad)) continue;
      for (Index i = piece.begin; i < piece.end; ++i) {
        const S x = read_number<S>(first + i * step, swapped);
        if (!std::isfinite(double(x))) found(i, x);
      }
    }
  }

  void look_at_codes(const DenseBlock& factor, Index first_row, Index first_col, Range rows) {
    Slot slots[256];
    for (const Range some : Tiling{rows, Index(std::size(slots))}) {
      read_slots(factor, {some.begin - first_row, some.end - first_row}, slots);
      for (Index i = 0; i < some.size(); ++i) {
        if (slots[i] == gap_slot(factor)) look(some.begin + i, first_col, kNaN);
      }
    }
  }

  void look_at(const DenseBlock& block, Index first_row, Index first_col, Range rows) {
    const Index top = std::max(rows.begin, first_row);
    const Index height = std::min(rows.end, first_row + block.rows) - top;
    if (height <= 0) return;
    const char* first = static_cast<const char*>(block.data) + (top - first_row) * block.row_stride;
    if (block.first_level) return look_at_codes(block, first_row, first_col, {top, top + height});
    visit_dtype(block.dtype, [&](auto number) {
      using S = decltype(number);
      if constexpr (!std::is_integral_v<S>) {
        if (block.cols > 1 && std::abs(block.col_stride) < std::abs(block.row_stride)) {
          const Index joined = block.row_stride == block.cols * block.col_stride ? height : 1;
          for (Index i = 0; i < height; i += joined) {
            search<S>(first + i * block.row_stride, joined * block.cols, block.col_stride,
                      block.byte_swapped, [&](Index e, S x) {
                        look(top + i + e / block.cols, first_col + e % block.cols, x);
                      });
          }
        } else {
          for (Index j = 0; j < block.cols; ++j) {
            search<S>(first + j * block.col_stride, height, block.row_stride, block.byte_swapped,
                      [&](Index i, S x) { look(top + i, first_col + j, x); });
          }
        }
      }
    });
  }

  const WeightedData& data;
  double* marks;
  std::optional<NonFinite> first;
};

void scan(const WeightedData& data, double* marks) {
  Scan start{data, marks, {}};
  if (const auto& x = data.view().sparse()) {
    for (Index line = 0; line < line_count(*x); ++line) {
      for_each_entry(*x, line, [&](Index i, auto number) {
        x->by_rows ? start.look(line, i, number) : start.look(i, line, number);
      });
    }
  }
  const Index last_row = start.first ? start.first->row + 1 : data.rows();
  data.threads().reduce(
      Chunks(last_row, double(kReadCost * data.cols()), 64), [&] { return Scan{data, marks, {}}; },
      [&](Scan& part, Index begin, Index end) {
        for (const DataView::Strip& strip : data.view().strips()) {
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

void reject_non_finite(const WeightedData& data) { scan(data, nullptr); }

std::vector<bool> complete_rows(const DataView& x, const Options& options, Weights weights) {
  Threads threads(options);
  const WeightedData data(x, weights, threads);
  if (options.missing == Missing::raise) reject_non_finite(data);
  std::vector<bool> complete(x.rows());
  for (Index i = 0; i < x.rows(); ++i)
    complete[i] = data.uses(i) || (weights.data && weights.data[i] == 0);
  return complete;
}

void mark_missing(const WeightedData& data, double* marks) { scan(data, marks); }

}  // namespace pcakit
