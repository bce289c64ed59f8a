#include "passes/packed_multiply.hpp"

#include "kernels/product.hpp"
#include "passes/write_rows.hpp"

namespace pcakit {
namespace {

/// B is read a slab of columns at a time and V a block, so that tiles stay in cache however wide
/// either is.
template <class T>
class PackedMultiply {
 public:
  PackedMultiply(const TileReader<T>& reader, const DenseRef& v, const Array& bias,
                 const Output& out)
      : reader_(reader), v_(v), bias_(bias), out_(out), n_(out.rows), p_(v.rows()), k_(v.cols()) {
    as_dots_ = 2 * k_ <= kLanes<T> && p_ >= 2 * kLanes<T>;
    // If memory runs down the columns, a tall tile reads longer runs of it.
    const bool tall = reader.is_turned() && k_ <= 16 && n_ >= kManyRows;
    slab_ = std::min(p_, tall ? 32 : kDepth);
    const Index widest = (p_ <= 64 ? 4096 : p_ <= kDepth ? 2048 : 8192) / Index(sizeof(T));
    block_ = std::min(k_, round_up(ceil_div(k_, ceil_div(k_, widest)), kTileCols<T>));
    depth_ = std::min(n_, tall ? kDepth : reader.rows_in_cache(slab_, block_));
  }

  bool run(Team& team) {
    // For few rows, a packed copy of all of V would cost more in fresh memory than it saves.
    if (n_ >= kManyRows) {
      for (const Range cols : Tiling{{0, k_}, block_}) {
        for (const Range slab : Tiling{{0, p_}, slab_})
          pack(slab, cols, shared_.emplace_back(blank()));
      }
    }
    shared_.empty() && p_ > slab_ ? split_sums(team) : split_result(team);
    return finite_;
  }

 private:
  static constexpr Index kManyRows = 512;

  struct Tiles {
    Panels<T> data, product, bias, factor;
    Lookahead lookahead{};
  };

  Panels<T> blank() const { return as_dots_ ? Panels<T>(block_, slab_) : Panels<T>(slab_, block_); }

  Tiles make_tiles() const {
    return {{depth_, slab_},
            {writes_directly() ? 0 : depth_, block_},
            {1, block_},
            shared_.empty() ? blank() : Panels<T>(0, 0)};
  }

  /// Whether each register tile holds finished sums, and can be stored as it is.
  bool writes_directly() const {
    return p_ == slab_ && !as_dots_ && out_.col_stride == 1 &&
           out_.is_float == std::is_same_v<T, float>;
  }

  void pack(Range slab, Range cols, Panels<T>& factor) const {
    const auto part = v_.block(slab.begin, cols.begin, slab.size(), cols.size());
    as_dots_ ? factor.assign(part.transpose()) : factor.assign(part);
  }

  void pack_bias(Range cols, Panels<T>& bias) const {
    bias.assign(bias_.segment(cols.begin, cols.size()).matrix().transpose());
  }

  /// Reads B[rows, slab], and has the next part fetched during its product.
  void read(Range rows, Range slab, Range next_rows, Range next_slab, Tiles& tiles) const {
    reader_.read(rows, slab, tiles.data);
    reader_.queue(next_rows, next_slab, tiles.lookahead);
    tiles.lookahead.start(as_dots_ ? k_ * ceil_div(depth_, kLanes<T>) * ceil_div(slab_, kLanes<T>)
                                   : kernel_fetches<T>(depth_, block_, slab_));
  }

  void accumulate(const Panels<T>& factor, Tiles& tiles) const {
    auto& cursor = tiles.lookahead.cursor;
    as_dots_
        ? add_dots(tiles.data, factor, tiles.product, cursor)
        : add_product<false>(tiles.data, factor, {0, tiles.data.rows()}, tiles.product, cursor);
  }

  /// A task is some rows of the result in one block of its columns. Tasks that run together have
  /// different rows, and so fault in different pages.
  void split_result(Team& team) {
    const double row_cost = double((p_ * block_ + 16 * (p_ + block_)) * Index(sizeof(T))) / 8;
    Chunks chunks(n_, row_cost, shared_.empty() ? kTileRows : depth_);
    if (shared_.empty())
      chunks.size = std::max<Index>({chunks.size, 64, round_up(ceil_div(n_, 2), kTileRows)});
    const Tiling blocks{{0, k_}, block_};
    team.for_each(
        Chunks(chunks.count() * blocks.count(), row_cost * double(std::min(n_, chunks.size))),
        [&] { return make_tiles(); },
        [&](Tiles& tiles, Index begin, Index end) {
          for (Index task = begin; task < end; ++task) {
            const Index chunk = task % chunks.count();
            fill({chunks.begin(chunk), chunks.end(chunk)}, blocks[task / chunks.count()], tiles);
          }
        });
  }

  void fill(Range all_rows, Range cols, Tiles& tiles) {
    const Tiling slabs{{0, p_}, slab_}, tiling{all_rows, depth_};
    const Panels<T>* factors =
        shared_.empty() ? &tiles.factor : &shared_[cols.begin / block_ * slabs.count()];
    if (shared_.empty()) pack({0, p_}, cols, tiles.factor);
    pack_bias(cols, tiles.bias);
    for (const Range rows : tiling) {
      if (writes_directly()) {
        read(rows, {0, p_}, tiling.after(rows), {0, p_}, tiles);
        RowWriter<T> writer(tiles.bias, rows, cols, out_);
        write_product(tiles.data, *factors, writer, tiles.lookahead.cursor);
        if (!writer.all_finite()) finite_ = false;
        continue;
      }
      tiles.product.set_rows(rows.size()), tiles.product.set_cols(cols.size());
      for (const Range slab : slabs) {
        const bool last = slab.end == p_;
        read(rows, slab, last ? tiling.after(rows) : rows, last ? slabs[0] : slabs.after(slab),
             tiles);
        accumulate(factors[slab.begin / slab_], tiles);
      }
      if (!write_rows(tiles.product, tiles.bias, rows.begin, cols.begin, out_)) finite_ = false;
    }
  }

  /// Few rows and long sums: threads take slabs, so that each part of V is packed once.
  void split_sums(Team& team) {
    depth_ = n_;
    Panels<T> total(n_, block_), bias(1, block_);
    for (const Range cols : Tiling{{0, k_}, block_}) {
      total.set_cols(cols.size());
      const double column_cost = double((n_ * block_ + 16 * (n_ + block_)) * Index(sizeof(T))) / 8;
      team.reduce(
          Chunks(p_, column_cost, slab_), [&] { return make_tiles(); },
          [&](Tiles& tiles, Index begin, Index end) {
            const Tiling slabs{{begin, end}, slab_};
            for (const Range slab : slabs) {
              read({0, n_}, slab, {0, n_}, slabs.after(slab), tiles);
              pack(slab, cols, tiles.factor);
              accumulate(tiles.factor, tiles);
            }
          },
          [&](Tiles& tiles) { total.absorb(tiles.product); });
      pack_bias(cols, bias);
      if (!write_rows(total, bias, 0, cols.begin, out_)) finite_ = false;
    }
  }

  const TileReader<T>& reader_;
  const DenseRef& v_;
  const Array& bias_;
  const Output& out_;
  const Index n_, p_, k_;
  Index slab_, block_, depth_;
  bool as_dots_;
  std::vector<Panels<T>> shared_;  // all of V, by block and then by slab
  std::atomic<bool> finite_{true};
};

}  // namespace

template <class T>
bool packed_multiply(const TileReader<T>& reader, const DenseRef& v, const Array& bias,
                     const Output& out, Team& team) {
  return PackedMultiply<T>(reader, v, bias, out).run(team);
}

template bool packed_multiply(const TileReader<float>&, const DenseRef&, const Array&,
                              const Output&, Team&);
template bool packed_multiply(const TileReader<double>&, const DenseRef&, const Array&,
                              const Output&, Team&);

}  // namespace pcakit
