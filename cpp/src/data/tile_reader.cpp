#include "data/tile_reader.hpp"

#include "data/number.hpp"
#include "data/strips.hpp"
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

/// The part of one block inside a tile, as `lines` that each `run` along memory.
template <class T>
struct TileReader<T>::Piece {
  const DenseBlock& block;
  Range run, lines;  // positions in the tile
  Index step, line_step;
  const char* first;   // the number at (run.begin, lines.begin)
  Index first_column;  // the data column at position 0 of the tile
};

/// Where lines are stored, as vectors: so far apart are the vectors of a line, groups of kLanes<T>
/// lines, and the lines within a group.
template <class T>
struct TileReader<T>::Target {
  T* operator()(std::size_t r, std::size_t line) const {
    constexpr std::size_t W = kLanes<T>;
    return origin + r / W * vector_jump + line / W * group_jump + line % W * line_jump + r % W;
  }

  T* origin;
  Index vector_jump, group_jump, line_jump;
};

template <class T>
TileReader<T>::TileReader(const DataView& view, const Standardisation& s, bool transposed)
    : view_(view), weights_(s.weights), transposed_(transposed) {
  along_columns_ = view.is_row_major();
  turned_ = along_columns_ == transposed_;
  for (const DataView::Strip& strip : view.strips()) {
    for (const DenseBlock& block : strip.blocks) {
      const bool fits = visit_dtype(block.dtype, [](auto x) { return kReads<decltype(x), T>; });
      if (!fits && !wider_) wider_ = std::make_unique<TileReader<double>>(view, s, transposed);
    }
  }
  if (!wider_) rounded_ = &s.rounded<T>();
}

template <class T>
template <class Visit>
void TileReader<T>::for_each_piece(Range rows, Range cols, const Visit& visit) const {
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
      const char* first = static_cast<const char*>(block.data) +
                          (top - tops[b]) * block.row_stride +
                          (left - strip.first_col) * block.col_stride;
      visit(
          along_columns_
              ? Piece{block, across, down, block.col_stride, block.row_stride, first, cols.begin}
              : Piece{block, down, across, block.row_stride, block.col_stride, first, cols.begin});
    }
  }
}

template <class T>
template <class S, bool AlongColumns>
void TileReader<T>::convert(const Piece& piece, const Target& where) const {
  constexpr Index W = kLanes<T>;
  const Range run = piece.run, lines = piece.lines;
  const Index step = piece.step, line_step = piece.line_step;
  const bool swapped = piece.block.byte_swapped;
  const T* centre = rounded_->centre().data() + piece.first_column;
  const T* scale = rounded_->scale().data() + piece.first_column;
  const T* remainder = rounded_->remainder().data() + piece.first_column;

  const Target target = where;  // a copy, which no store can change
  const auto source = [=, first = piece.first](Index r, Index line) {
    return first + (r - run.begin) * step + (line - lines.begin) * line_step;
  };

  Range vectors{run.end, run.end};
  // From this line on, what follows the last whole vector is still to do.
  Index ragged = lines.begin;
  if constexpr (std::is_arithmetic_v<S> && kFitsIn<S, T>) {
    if (step == sizeof(S) && !swapped && round_up(run.begin, W) < run.end) {
      vectors = {round_up(run.begin, W), run.end / W * W};
    }
    if constexpr (AlongColumns) {
      // A square at a time, so that each vector of constants is loaded once for its lines.
      for (Index top = lines.begin, count; top < lines.end; top += count) {
        count = std::min(lines.end - top, W - top % W);
        T* to = target(vectors.begin, top);
        const char* from = source(vectors.begin, top);
        for (Index r = vectors.begin; r < vectors.end;
             r += W, to += target.vector_jump, from += W * sizeof(S)) {
          const auto a = load<Vec<T>>(centre + r), b = load<Vec<T>>(scale + r);
          const auto c = load<Vec<T>>(remainder + r);
#pragma GCC unroll 16
          for (Index i = 0; i < W; ++i) {
            if (i < count)
              store(to + i * target.line_jump, (load_as<T, S>(from + i * line_step) - a) * b - c);
          }
        }
      }
    } else {
      for (Index line = lines.begin; line < lines.end; ++line) {
        const T a = centre[line], b = scale[line], c = remainder[line];
        T* to = target(vectors.begin, line);
        const char* from = source(vectors.begin, line);
        for (Index r = 0; r < vectors.size();
             r += W, to += target.vector_jump, from += W * sizeof(S)) {
          store(to, (load_as<T, S>(from) - a) * b - c);
        }
      }
    }
    // Where lines follow each other without a gap, a last vector can run over into the next.
    const Index r = vectors.end;
    if (r < run.end && line_step == run.size() * step) {
      Vec<T> inside{};
      for (Index i = 0; r + i < run.end; ++i) inside[i] = 1;
      const auto constant = [&](const T* of) {
        return AlongColumns ? load<Vec<T>>(of + r) : Vec<T>{} + of[ragged];
      };
      for (const Index safe = lines.end - ceil_div(W, run.size()); ragged < safe; ++ragged) {
        const auto x = (load_as<T, S>(source(r, ragged)) - constant(centre)) * constant(scale) -
                       constant(remainder);
        store(target(r, ragged), inside > 0 ? x : Vec<T>{});
      }
    }
  }

  const auto one = [=](Index r, Index line) {
    const Index j = AlongColumns ? r : line;
    const S x = read_number<S>(source(r, line), swapped);
    *target(r, line) = deviation(x, centre[j]) * scale[j] - remainder[j];
  };
  const auto one_by_one = [&](Range rest, Index top) {
    if (rest.size() < W) {
      for (Index r = rest.begin; r < rest.end; ++r) {
        for (Index line = top; line < lines.end; ++line) one(r, line);
      }
    } else {
      for (Index line = top; line < lines.end; ++line) {
        for (Index r = rest.begin; r < rest.end; ++r) one(r, line);
      }
    }
  };
  one_by_one({run.begin, vectors.begin}, lines.begin);
  one_by_one({vectors.end, run.end}, ragged);
}

template <class T>
void TileReader<T>::convert_pieces(Range rows, Range cols, const Target& target) const {
  for_each_piece(rows, cols, [&](const Piece& piece) {
    visit_dtype(piece.block.dtype, [&](auto number) {
      using S = decltype(number);
      if constexpr (kReads<S, T>) {
        along_columns_ ? convert<S, true>(piece, target) : convert<S, false>(piece, target);
      }
    });
  });
}

template <class T>
void TileReader<T>::read_columns(Range rows, Range cols, Columns<T> tile) const {
  constexpr Index W = kLanes<T>;
  for (Index j = 0; rows.size() % W != 0 && j < cols.size(); ++j)
    store(tile[j] + rows.size() / W * W, Vec<T>{});
  convert_pieces(rows, cols, {tile.first, W, W * tile.stride, tile.stride});
  if (!weights_) return;
  // The weights go with the data's rows, which are the columns if it is transposed.
  const Range weighed = transposed_ ? cols : rows;
  Eigen::Array<T, Eigen::Dynamic, 1> roots =
      Eigen::Array<T, Eigen::Dynamic, 1>::Zero(round_up(weighed.size(), W));
  roots.head(weighed.size()) =
      Eigen::Map<const Array>(weights_ + weighed.begin, weighed.size()).sqrt().template cast<T>();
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
  if (wider_) return read_narrowing(rows, cols, tile);

  // When turned, a few panels at a time, so that they are transposed while in the L1 cache.
  const Index group =
      turned_ ? round_up(ceil_div(8192 / Index(sizeof(T)), padded + 1), W) : cols.size();
  for (Index left = 0; left < cols.size(); left += group) {
    const Index right = std::min(cols.size(), left + group);
    // When turned, W lines fill each square of a panel, lying sideways.
    const Index along = turned_ ? W * W : tile.stride(), across = turned_ ? tile.stride() : W * W;
    convert_pieces(rows, {cols.begin + left, cols.begin + right},
                   {tile.at(0, left), along, across, W});
    for (Index col = left; turned_ && col < right; col += W) {
      transpose_squares(tile.at(0, col), tile.at(rows.size(), col));
    }
  }
  if (weights_) weigh(rows, cols, tile);
}

template <class T>
void TileReader<T>::read_narrowing(Range rows, Range cols, Panels<T>& tile) const {
  using Narrow = Vec<T, kLanes<double>>;
  // In small parts that follow the memory.
  const Index height = turned_ ? rows.size() : 8, width = turned_ ? 16 : cols.size();
  Panels<double> part(height, width);
  for (Index top = 0; top < rows.size(); top += height) {
    for (Index left = 0; left < cols.size(); left += width) {
      wider_->read({rows.begin + top, std::min(rows.end, rows.begin + top + height)},
                   {cols.begin + left, std::min(cols.end, cols.begin + left + width)}, part);
      for (Index col = 0; col < part.cols(); col += kLanes<double>) {
        const double* from = part.at(0, col);
        T* to = tile.at(top, left + col);
        for (Index i = 0, count = part.rows(); i < count; ++i) {
          store(to + i * kLanes<T>,
                __builtin_convertvector(load<Vec<double>>(from + i * kLanes<double>), Narrow));
        }
      }
    }
  }
}

template <class T>
void TileReader<T>::weigh(Range rows, Range cols, Panels<T>& tile) const {
  if (transposed_) {
    for (Index col = 0; col < tile.cols(); col += kLanes<T>) {
      Vec<T> root{};
      for (Index i = 0; i < std::min<Index>(kLanes<T>, tile.cols() - col); ++i) {
        root[i] = T(std::sqrt(weights_[cols.begin + col + i]));
      }
      for (Index row = 0; row < rows.size(); ++row) weigh_vector(tile.at(row, col), root);
    }
  } else {
    for (Index row = 0; row < rows.size(); ++row) {
      const Vec<T> root = Vec<T>{} + T(std::sqrt(weights_[rows.begin + row]));
      for (Index col = 0; col < tile.cols(); col += kLanes<T>)
        weigh_vector(tile.at(row, col), root);
    }
  }
}

template <class T>
void TileReader<T>::queue(Range rows, Range cols, Lookahead& lookahead) const {
  lookahead.clear();
  if (rows.size() <= 0 || cols.size() <= 0 || !likely_out_of_cache(view_.rows(), view_.cols()))
    return;
  for_each_piece(rows, cols, [&](const Piece& piece) {
    if (piece.step <= 0 || piece.step > kCacheLine) return;
    const Index bytes = piece.run.size() * piece.step;
    if (piece.line_step > 0 && piece.line_step < bytes + kCacheLine) {  // no gap worth skipping
      return lookahead.add(piece.first, piece.line_step * piece.lines.size());
    }
    for (Index line = 0; line < piece.lines.size(); ++line) {
      lookahead.add(piece.first + line * piece.line_step, bytes);
    }
  });
}

template <class T>
Index TileReader<T>::rows_in_cache(Index width, Index k) const {
  const Index fitting = (16 << 10) / (std::max(width, k) * Index(sizeof(T)));
  const Index least =
      turned_ ? 64 : std::clamp<Index>(2 * std::min(k, width), width > kDepth ? 32 : 16, 64);
  return round_up(std::clamp(fitting, least, kDepth), 16);
}

template class TileReader<float>;
template class TileReader<double>;

}  // namespace pcakit
