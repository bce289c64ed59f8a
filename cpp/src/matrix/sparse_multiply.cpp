#include "matrix/sparse_multiply.hpp"

#include "kernels/write_rows.hpp"
#include "matrix/tile_pass.hpp"

namespace pcakit {
namespace {

/// Multiplies B = M − a·bᵀ. Each tile of the result starts as −a·(bᵀV), and add(line, V, rows,
/// tile) adds M·V to it.
template <class T, class Add>
bool fill_tiles(const Chunks& chunks, Index height, Index longest_line, const Array& a,
                const Array& b, const Multiplier& m, const Output& out, Threads& threads,
                const Add& add) {
  struct Part {
    SparseLine<T> line;
    VectorRows<T> tile;
  };
  const auto& v = m.forms.get<VectorRows<T>>(m.v);
  const VectorRows<T> centring(-b.matrix().transpose().lazyProduct(m.v));
  const Panels<T> bias(m.bias.matrix().transpose());
  std::atomic<bool> finite{true};
  for_each_tile(
      threads, chunks, height,
      [&] { return Part{SparseLine<T>(longest_line), {height, out.cols}}; },
      [&](Part& part, Range rows, Range) {
        part.tile.set_rows(rows.size());
        part.tile.set_outer(&a[rows.begin], centring);
        add(part.line, v, rows, part.tile);
        if (!write_rows(part.tile, bias, rows.begin, 0, out)) finite = false;
      });
  return finite;
}

double entry_cost(const Output& out) { return kEntryCost + 2 * double(out.cols); }

}  // namespace

template <class T>
bool multiply_lines(const SparseReader<T>& reader, const Multiplier& m, const Output& out,
                    Threads& threads) {
  constexpr Index kHeight = 32;
  const Chunks chunks(out.rows, entry_cost(out) * (reader.mean_size() + 4), kHeight);
  return fill_tiles<T>(chunks, kHeight, reader.width(), reader.outer, reader.inner, m, out, threads,
                       [&](auto& line, const auto& v, Range rows, auto& tile) {
                         for (Index i = 0; i < rows.size(); ++i) {
                           reader.read(rows.begin + i, line);
                           gather(line, v, tile.at(i, 0));
                         }
                       });
}

template <class T>
bool multiply_across_lines(const SparseReader<T>& reader, const Multiplier& m, const Output& out,
                           Threads& threads) {
  // A tile should stay in the L2 cache, but hold enough of each column to repay finding that part.
  const double n = double(out.rows), entries = reader.mean_size();
  const double bytes = n * double(VectorRows<T>::padded(out.cols) * Index(sizeof(T)));
  const Index tiles = Index(std::min(std::max(bytes / kL2Bytes, 2.0), entries / 64));
  Chunks chunks(out.rows, entry_cost(out) * (entries * double(reader.lines()) / n + 4));
  chunks.size = ceil_div(out.rows, tiles < 2 ? 1 : round_up(tiles, 2));
  return fill_tiles<T>(chunks, chunks.size, chunks.size, reader.inner, reader.outer, m, out,
                       threads, [&](auto& line, const auto& v, Range rows, auto& tile) {
                         for (Index j = 0; j < reader.lines(); ++j) {
                           reader.read(j, rows, line);
                           add_outer_product(line, v.at(j, 0), tile);
                         }
                       });
}

template bool multiply_lines(const SparseReader<float>&, const Multiplier&, const Output&,
                             Threads&);
template bool multiply_lines(const SparseReader<double>&, const Multiplier&, const Output&,
                             Threads&);
template bool multiply_across_lines(const SparseReader<float>&, const Multiplier&, const Output&,
                                    Threads&);
template bool multiply_across_lines(const SparseReader<double>&, const Multiplier&, const Output&,
                                    Threads&);

}  // namespace pcakit
