#include "matrix/packed_multiply.hpp"

#include "kernels/product.hpp"
#include "kernels/write_rows.hpp"
#include "matrix/tile_pass.hpp"

namespace pcakit {
namespace {

/// A Multiplier in slabs of rows and blocks of columns, which stay in cache however large V is.
template <class T>
class PanelMultiplier {
 public:
  PanelMultiplier(const Multiplier& m, Threads& threads)
      : slabs{{0, m.v.rows()}, std::min(m.v.rows(), kDepth)},
        blocks{{0, m.v.cols()}, block_for(m.v.rows(), m.v.cols())},
        parts_(slabs.count() * blocks.count()) {
    for (const Range cols : blocks)
      biases_.emplace_back(m.bias.segment(cols.begin, cols.size()).matrix().transpose());
    threads.for_each(
        Chunks(Index(parts_.size()), double(32 * slabs.step * blocks.step)),
        [&](Index begin, Index end) {
          for (Index i = begin; i < end; ++i) {
            const Range rows = slabs[i % slabs.count()], cols = blocks[i / slabs.count()];
            parts_[i].emplace(m.v.block(rows.begin, cols.begin, rows.size(), cols.size()));
          }
        });
  }

  const Panels<T>& part(Range slab, Range cols) const {
    return *parts_[cols.begin / blocks.step * slabs.count() + slab.begin / slabs.step];
  }
  const Panels<T>& bias(Range cols) const { return biases_[cols.begin / blocks.step]; }

  const Tiling slabs, blocks;

 private:
  static Index block_for(Index p, Index k) {
    const Index widest = bytes_of_result_row(p) / Index(sizeof(T));
    return std::min(k, round_up(ceil_div(k, ceil_div(k, widest)), kTileCols<T>));
  }

  std::vector<std::optional<Panels<T>>> parts_;
  std::vector<Panels<T>> biases_;
};

/// B is read a slab of columns at a time.
template <class T>
class PackedMultiply {
 public:
  PackedMultiply(const TileReader<T>& reader, const Multiplier& m, const Output& out,
                 Threads& threads)
      : reader_(reader),
        out_(out),
        threads_(threads),
        n_(out.rows),
        p_(m.v.rows()),
        v_(m.forms.get<PanelMultiplier<T>>(m, threads)),
        slab_(v_.slabs.step),
        block_(v_.blocks.step),
        depth_(std::min(n_, reader.rows_in_cache(slab_, block_))) {}

  bool run() {
    const bool short_and_wide = n_ < kManyRows && std::max(slab_, 2 * n_) < p_;
    short_and_wide ? split_sums() : split_result();
    return finite_;
  }

 private:
  struct Tiles {
    Panels<T> data, product;
    Lookahead lookahead{};
  };

  Tiles make_tiles() const { return {{depth_, slab_}, {writes_directly() ? 0 : depth_, block_}}; }

  /// Whether each register tile holds finished sums, and can be stored as it is. That makes
  /// inverse_transform 1.6 times as fast.
  bool writes_directly() const {
    return p_ == slab_ && out_.col_stride == 1 && out_.is_float == std::is_same_v<T, float>;
  }

  /// The cost of multiplying `length` entries of B by one block of V.
  double cost_of(Index length) const {
    return double((length * block_ + kReadCost * (length + block_)) * Index(sizeof(T))) / 8;
  }

  /// Reads B[rows, slab], and has the next part fetched during its product.
  void read(Range rows, Range slab, Range next_rows, Range next_slab, Tiles& tiles) const {
    reader_.read(rows, slab, tiles.data);
    reader_.prefetch(next_rows, next_slab, kernel_fetches<T>(depth_, block_, slab_),
                     tiles.lookahead);
  }

  void accumulate(const Panels<T>& factor, Tiles& tiles) const {
    add_product<false>(tiles.data, factor, {0, tiles.data.rows()}, tiles.product,
                       tiles.lookahead.cursor);
  }

  /// A task is some rows of the result in one block of its columns. Tasks that run together have
  /// different rows, and so fault in different pages.
  void split_result() {
    const Chunks chunks(n_, cost_of(p_), n_ < kManyRows ? Panels<T>::kPadding : depth_);
    threads_.for_each(
        Chunks(chunks.count() * v_.blocks.count(), cost_of(p_) * double(std::min(n_, chunks.size))),
        [&] { return make_tiles(); },
        [&](Tiles& tiles, Index begin, Index end) {
          for (Index task = begin; task < end; ++task) {
            const Index chunk = task % chunks.count();
            fill({chunks.begin(chunk), chunks.end(chunk)}, v_.blocks[task / chunks.count()], tiles);
          }
        });
  }

  void fill(Range all_rows, Range cols, Tiles& tiles) {
    const Tiling &slabs = v_.slabs, tiling{all_rows, depth_};
    for (const Range rows : tiling) {
      if (writes_directly()) {
        read(rows, {0, p_}, tiling.after(rows), {0, p_}, tiles);
        RowWriter<T> writer(v_.bias(cols), rows, cols, out_);
        write_product(tiles.data, v_.part({0, p_}, cols), writer, tiles.lookahead.cursor);
        if (!writer.all_finite()) finite_ = false;
        continue;
      }
      tiles.product.set_rows(rows.size()), tiles.product.set_cols(cols.size());
      for (const Range slab : slabs) {
        const bool last = slab.end == p_;
        read(rows, slab, last ? tiling.after(rows) : rows, last ? slabs[0] : slabs.after(slab),
             tiles);
        accumulate(v_.part(slab, cols), tiles);
      }
      if (!write_rows(tiles.product, v_.bias(cols), rows.begin, cols.begin, out_)) finite_ = false;
    }
  }

  /// With few rows and long sums, threads take slabs, so that each part of V is fetched once. That
  /// is 1.6 times as fast at 100 × 200,000.
  void split_sums() {
    depth_ = n_;
    Panels<T> total(n_, block_);
    for (const Range cols : v_.blocks) {
      total.set_cols(cols.size());
      for_each_tile(
          threads_, Chunks(p_, cost_of(n_), slab_), slab_, [&] { return make_tiles(); },
          [&](Tiles& tiles, Range slab, Range next) {
            read({0, n_}, slab, {0, n_}, next, tiles);
            accumulate(v_.part(slab, cols), tiles);
          },
          [&](Tiles& tiles) { total.absorb(tiles.product); });
      if (!write_rows(total, v_.bias(cols), 0, cols.begin, out_)) finite_ = false;
    }
  }

  const TileReader<T>& reader_;
  const Output& out_;
  Threads& threads_;
  const Index n_, p_;
  const PanelMultiplier<T>& v_;
  const Index slab_, block_;
  Index depth_;
  std::atomic<bool> finite_{true};
};

}  // namespace

template <class T>
bool packed_multiply(const TileReader<T>& reader, const Multiplier& m, const Output& out,
                     Threads& threads) {
  return PackedMultiply<T>(reader, m, out, threads).run();
}

template bool packed_multiply(const TileReader<float>&, const Multiplier&, const Output&, Threads&);
template bool packed_multiply(const TileReader<double>&, const Multiplier&, const Output&,
                              Threads&);

}  // namespace pcakit
