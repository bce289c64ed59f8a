#include "matrix/in_place_products.hpp"

#include "matrix/contiguous_product.hpp"
#include "matrix/tile_pass.hpp"

namespace pcakit {
namespace {

/// Moves `product` to these rows of `out`, and leaves zeros. Returns whether it was finite.
template <class T>
bool write_columns(ColumnBuffer<T>& product, Range rows, const Output& out) {
  std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t> not_finite = 0;
  const auto write = [&](auto* first) {
    for (Index j = 0; j < out.cols; ++j) {
      T* from = product.columns()[j];
      auto* __restrict to = first + rows.begin * out.row_stride + j * out.col_stride;
      for (Index i = 0, stride = out.row_stride; i < rows.size(); ++i) {
        const T x = std::exchange(from[i], T(0));
        to[i * stride] = x;
        not_finite |= x - x != 0;
      }
      std::fill_n(from + rows.size(), ColumnBuffer<T>::kOverrun, T(0));
    }
  };
  out.is_float ? write(static_cast<float*>(out.data)) : write(static_cast<double*>(out.data));
  return !not_finite;
}

/// The rows of a tile: whole lines that fill about a tile's bytes, or else a run's.
template <class T>
Index tile_rows(const ContiguousMatrix<T>& b, Index rows, Index cols, TileBytes bytes) {
  const Index run = bytes.run / Index(sizeof(T));
  const Index lines = round_up(bytes.tile / (cols * Index(sizeof(T))) + 1, 12);
  return std::min({rows, run, b.rows_are_lines() ? lines : run});
}

}  // namespace

template <class T>
std::optional<bool> InPlaceProducts<T>::multiply(const Multiplier& m, const Output& out) const {
  struct Part {
    ColumnBuffer<T> product;
    typename ContiguousMatrix<T>::Scratch scratch{};
  };
  const Index n = out.rows, p = m.v.rows(), k = m.v.cols();
  const Index length = view.is_row_major() ? view.cols() : view.rows();
  if (k > most_columns_in_place(length / kLanes<T>, p)) return {};
  const auto b = ContiguousMatrix<T>::of(view, standardisation, transposed);
  if (!b) return {};

  const ContiguousProduct<T> product(*b, n, m);
  const Index depth = tile_rows(*b, n, p, k <= kWidestGroup ? kTileReadOnce : kTileReadOften);
  const auto make_part = [&] { return Part{{depth, k}}; };
  const double cell_cost = double((k + 4) * Index(sizeof(T))) / 8;
  if (!b->rows_are_lines() && n == depth && p > n) {  // short lines: threads share the sums
    ColumnBuffer<T> total(n, k);
    threads.reduce(
        Chunks(p, cell_cost * double(n), 24), make_part,
        [&](Part& part, Index begin, Index end) {
          product.add({0, n}, {begin, end}, part.product, part.scratch);
        },
        [&](Part& part) { total.top(n) += part.product.top(n), part.product.set_zero(); });
    product.finish({0, n}, total);
    return write_columns(total, {0, n}, out);
  }
  std::atomic<bool> finite{true};
  Chunks chunks(n, cell_cost * double(p + 4), 12);
  if (!b->rows_are_lines()) {  // whole runs, in an even number of equal chunks
    chunks.size =
        round_up(ceil_div(n, 2 * ceil_div(n, 2 * std::max(chunks.size, depth))), kLanes<T>);
  }
  for_each_tile(threads, chunks, depth, make_part, [&](Part& part, Range rows, Range) {
    product.add(rows, {0, p}, part.product, part.scratch);
    product.finish(rows, part.product);
    if (!write_columns(part.product, rows, out)) finite = false;
  });
  return finite;
}

// With P = B·V, Bᵀ·P is diag(scale)·Dᵀ·P − centre_error·(1ᵀ·P) or, if B is the transpose,
// D·diag(scale)·P − 1·(centre_errorᵀ·P).
template <class T>
std::optional<GramProduct> InPlaceProducts<T>::gram_times(const MatrixRef& v, bool gram) const {
  struct Part {
    ColumnBuffer<T> product, image;
    ColMatrix gram;
    Array sums;
    typename ContiguousMatrix<T>::Scratch scratch{};
  };
  const Index n = transposed ? view.cols() : view.rows(), p = v.rows(), k = v.cols();
  if (k > kWidestGroup) return {};
  const auto b = ContiguousMatrix<T>::of(view, standardisation, transposed);
  if (!b) return {};

  const Multiplier multiplier(v);
  const ContiguousProduct<T> product(*b, n, multiplier);
  const Index depth = tile_rows(*b, n, p, tile_read_twice(p)), side = gram ? k : 0;
  const auto add_tile = [&](Part& part, Range rows, Range) {
    part.product.set_zero();
    product.add(rows, {0, p}, part.product, part.scratch);
    product.finish(rows, part.product);
    auto tile = part.product.top(rows.size());
    const auto wide = tile.template cast<double>().matrix();
    if (gram) part.gram += wide.transpose().lazyProduct(wide);
    if (transposed) {
      const Array centre_error = b->centre_error().segment(rows.begin, rows.size());
      part.sums += wide.transpose().lazyProduct(centre_error.matrix()).array();
      tile.colwise() *= b->scale().segment(rows.begin, rows.size()).template cast<T>();
    } else {
      part.sums += wide.colwise().sum().transpose().array();
    }
    for (const Range some : Tiling{rows, b->rows_are_lines() ? 24 : depth}) {
      b->add_product(some, {0, p}, true, part.product.factors().from(some.begin - rows.begin, 0), k,
                     part.image.columns(), part.scratch);
    }
  };

  // The image is summed in T within a chunk, which for floats must not be long.
  constexpr Index kMostFloatRows = 2048;
  Chunks chunks(n, double(p * (2 * k + 8) * Index(sizeof(T))) / 8, depth);
  chunks.size = std::clamp(chunks.size, round_up(96, depth),
                           round_up(std::is_same_v<T, float> ? kMostFloatRows : n, depth));
  GramProduct total{ColMatrix::Zero(p, k), ColMatrix::Zero(side, side)};
  Array sums = Array::Zero(k);
  for_each_tile(
      threads, chunks, depth,
      [&] { return Part{{depth, k}, {p, k}, ColMatrix::Zero(side, side), Array::Zero(k)}; },
      add_tile,
      [&](Part& part) {
        drain(part.image.top(p).matrix(), total.image);
        drain(part.gram, total.gram), drain(part.sums, sums);
      });
  if (transposed) {
    total.image.rowwise() -= sums.matrix().transpose();
  } else {
    total.image.array().colwise() *= b->scale();
    total.image -= b->centre_error().matrix().lazyProduct(sums.matrix().transpose());
  }
  return total;
}

template struct InPlaceProducts<float>;
template struct InPlaceProducts<double>;

}  // namespace pcakit
