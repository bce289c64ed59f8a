#include "input/tile_reader.hpp"

#include "input/codes.hpp"
#include "input/conversion.hpp"
#include "input/strips.hpp"
#include "input/weights.hpp"
#include "kernels/product.hpp"

namespace pcakit {

namespace {

template <class S, class T>
constexpr bool kReads = kFitsIn<S, T> || std::is_same_v<T, double>;

/// Weight 0 gives 0 even for NaN, which is how rows with missing values are dropped.
template <class T>
PCAKIT_INLINE void weigh_vector(T* at, Vec<T> root) {
  store(at, root > 0 ? root * load<Vec<T>>(at) : Vec<T>{});
}

Piece piece_of(const DenseBlock& block, Range down, Range across, bool along_columns,
               const char* first, Index first_column, Index block_column) {
  Piece piece{block, down,         across,      block.row_stride, block.col_stride,
              first, first_column, block_column};
  if (along_columns) std::swap(piece.run, piece.lines), std::swap(piece.step, piece.line_step);
  return piece;
}

/// Calls visit(part) with a piece of a factor as indicators, in parts that stay in the L1 cache.
template <class Visit>
void for_each_indicator_piece(const Piece& piece, bool along_columns, const Visit& visit) {
  constexpr Index kRows = 128, kCols = 16;
  alignas(kCacheLine) float numbers[kCols * kRows];
  Slot slots[kRows];
  const DenseBlock& factor = piece.block;
  const DenseBlock buffer{numbers, DType::f32, kRows, kCols, sizeof(float), kRows * sizeof(float)};
  const Range down = along_columns ? piece.lines : piece.run;
  const Range across = along_columns ? piece.run : piece.lines;
  const Slot gap = gap_slot(factor);
  for (const Range rows : Tiling{down, kRows}) {
    const Index height = rows.size();
    read_slots(factor, piece.first + (rows.begin - down.begin) * factor.row_stride, height, slots);
    for (const Range cols : Tiling{across, kCols}) {
      for (Index j = 0; j < cols.size(); ++j) {
        const Slot column = Slot(piece.block_column + cols.begin - across.begin + j);
        for (Index i = 0; i < height; ++i)
          numbers[j * kRows + i] = indicator(slots[i], column, gap);
      }
      const auto* first = reinterpret_cast<const char*>(numbers);
      visit(piece_of(buffer, rows, cols, along_columns, first, piece.first_column, 0));
    }
  }
}

template <class T>
void transpose_squares(T* begin, const T* end) {
  constexpr Index W = kLanes<T>;
  for (T* corner = begin; corner < end; corner += W * W) {
    Vec<T> square[W];
#pragma GCC unroll 16
    for (Index i = 0; i < W; ++i) square[i] = load<Vec<T>>(corner + i * W);
    transpose<T>(square);
#pragma GCC unroll 16
    for (Index i = 0; i < W; ++i) store(corner + i * W, square[i]);
  }
}

}  // namespace

template <class T>
TileReader<T>::TileReader(const DataView& view, const Standardisation& s, bool transposed)
    : view_(view), weights_(s.weights), transposed_(transposed) {
  along_columns_ = view.is_row_major();
  turned_ = along_columns_ == transposed_;
  for (const DataView::Strip& strip : view.strips()) {
    for (const DenseBlock& block : strip.blocks) {
      const bool fits = visit_dtype(block.dtype, [](auto x) { return kReads<decltype(x), T>; });
      if (!fits && !wider_) wider_ = &s.rounded<double>();
    }
  }
  if (!wider_) rounded_ = &s.rounded<T>();
}

template <class T>
template <class Visit>
void TileReader<T>::for_each_piece(Range rows, Range cols, bool along_columns,
                                   const Visit& visit) const {
  if (transposed_) std::swap(rows, cols);
  for (const DataView::Strip& strip : StripsOver(view_, cols)) {
    const auto& tops = strip.first_rows;
    const Index left = std::max(cols.begin, strip.first_col);
    const Range across{left - cols.begin,
                       std::min(cols.end, strip.first_col + strip.cols) - cols.begin};
    std::size_t b = std::upper_bound(tops.begin(), tops.end(), rows.begin) - tops.begin() - 1;
    for (; b < tops.size() && tops[b] < rows.end; ++b) {
      const DenseBlock& block = strip.blocks[b];
      if (block.rows == 0) continue;
      const Index top = std::max(rows.begin, tops[b]);
      const Range down{top - rows.begin, std::min(rows.end, tops[b] + block.rows) - rows.begin};
      const Index inner = left - strip.first_col;
      const char* first = static_cast<const char*>(block.data) +
                          (top - tops[b]) * block.row_stride + inner * block.col_stride;
      visit(piece_of(block, down, across, along_columns, first, cols.begin, inner));
    }
  }
}

template <class T>
void TileReader<T>::convert_pieces(Range rows, Range cols, bool along_columns,
                                   const Target<T>& target) const {
  const auto convert_numbers = [&](const Piece& piece) {
    visit_dtype(piece.block.dtype, [&](auto number) {
      using S = decltype(number);
      const auto with = [&](const auto& rounded) {
        along_columns ? convert<S, true>(rounded, piece, target)
                      : convert<S, false>(rounded, piece, target);
      };
      if (wider_) return with(*wider_);
      if constexpr (kReads<S, T>) with(*rounded_);
    });
  };
  for_each_piece(rows, cols, along_columns, [&](const Piece& piece) {
    piece.block.first_level ? for_each_indicator_piece(piece, along_columns, convert_numbers)
                            : convert_numbers(piece);
  });
}

template <class T>
void TileReader<T>::read_columns(Range rows, Range cols, Columns<T> tile) const {
  constexpr Index W = kLanes<T>;
  for (Index j = 0; rows.size() % W != 0 && j < cols.size(); ++j)
    store(tile[j] + rows.size() / W * W, Vec<T>{});
  convert_pieces(rows, cols, transposed_, {tile.first, W, W * tile.stride, tile.stride});
  if (!weights_) return;
  // The weights go with the data's rows, which are the columns if it is transposed.
  const auto roots = root_weights<T>(weights_, transposed_ ? cols : rows);
  for (Index j = 0; j < cols.size(); ++j) {
    for (Index i = 0; i < rows.size(); i += W) {
      weigh_vector(tile[j] + i, transposed_ ? Vec<T>{} + roots[j] : load<Vec<T>>(&roots[i]));
    }
  }
}

template <class T>
void TileReader<T>::read(Range rows, Range cols, Panels<T>& tile) const {
  constexpr Index W = kLanes<T>;
  const Index padded = round_up(rows.size(), Panels<T>::kPadding);
  tile.set_rows(rows.size());
  tile.set_cols(cols.size());

  // Clear what the data will not overwrite: the last rows and, when turned, the last columns.
  for (Index col = rows.size() == padded ? tile.cols() / W * W : 0; col < tile.cols(); col += W) {
    const Index from = turned_ && col + W > tile.cols() ? 0 : rows.size() / W * W;
    std::fill(tile.at(from, col), tile.at(padded, col), T(0));
  }

  // When turned, a few panels at a time, so that they are transposed while in the L1 cache.
  const Index group =
      turned_ ? round_up(ceil_div(kL1Bytes / 4 / Index(sizeof(T)), padded + 1), W) : cols.size();
  for (Index left = 0; left < cols.size(); left += group) {
    const Index right = std::min(cols.size(), left + group);
    // When turned, W lines fill each square of a panel, lying sideways.
    const Index along = turned_ ? W * W : tile.stride(), across = turned_ ? tile.stride() : W * W;
    convert_pieces(rows, {cols.begin + left, cols.begin + right}, along_columns_,
                   {tile.at(0, left), along, across, W});
    for (Index col = left; turned_ && col < right; col += W) {
      transpose_squares(tile.at(0, col), tile.at(rows.size(), col));
    }
  }
  if (weights_) weigh(rows, cols, tile);
}

template <class T>
void TileReader<T>::weigh(Range rows, Range cols, Panels<T>& tile) const {
  const auto roots = root_weights<T>(weights_, transposed_ ? cols : rows);
  for (Index col = 0; col < tile.cols(); col += kLanes<T>) {
    T* panel = tile.at(0, col);
    const T* root = roots.data();
    for (Index row = 0; row < rows.size(); ++row) {
      weigh_vector(panel + row * kLanes<T>,
                   transposed_ ? load<Vec<T>>(root + col) : root[row] - Vec<T>{});
    }
  }
}

template <class T>
void TileReader<T>::prefetch(Range rows, Range cols, Index fetches, Lookahead& lookahead) const {
  lookahead.clear();
  if (rows.size() <= 0 || cols.size() <= 0 || !likely_out_of_cache(view_.rows(), view_.cols()))
    return;
  for_each_piece(rows, cols, along_columns_, [&](const Piece& piece) {
    if (piece.block.first_level || piece.step <= 0 || piece.step > kCacheLine) return;
    const Index bytes = piece.run.size() * piece.step;
    if (piece.line_step > 0 && piece.line_step < bytes + kCacheLine) {  // no gap worth skipping
      return lookahead.add(piece.first, piece.line_step * piece.lines.size());
    }
    for (Index line = 0; line < piece.lines.size(); ++line) {
      lookahead.add(piece.first + line * piece.line_step, bytes);
    }
  });
  lookahead.start(fetches);
}

template <class T>
Index TileReader<T>::rows_in_cache(Index width, Index k) const {
  const Index fitting = kL1Bytes / 2 / (std::max(width, k) * Index(sizeof(T)));
  const Index least =
      turned_ ? 64 : std::clamp<Index>(2 * std::min(k, width), width > kDepth ? 32 : 16, 64);
  return round_up(std::clamp(fitting, least, kDepth), 16);
}

template class TileReader<float>;
template class TileReader<double>;

}  // namespace pcakit
