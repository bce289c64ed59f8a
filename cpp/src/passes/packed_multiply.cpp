#include "passes/packed_multiply.hpp"

#include "kernels/product.hpp"
#include "passes/write_rows.hpp"

namespace pcakit {
namespace {

/// B is read a slab of columns at a time and V a block, so that tiles stay in cache however wide
/// either is. A task is some rows of the result in one block of its columns.
template <class T>
class PackedMultiply {
 public:
  PackedMultiply(const TileReader<T>& reader, const DenseRef& v, Index rows)
      : reader_(reader), v_(v), n_(rows), p_(v.rows()), k_(v.cols()) {
    as_dots_ = 2 * k_ <= kLanes<T> && p_ >= 2 * kLanes<T>;
    // If memory runs down the columns, a tall tile reads longer runs of it.
    const bool tall = reader.is_turned() && k_ <= 16;
    slab_ = std::min(p_, tall ? 32 : kDepth);
    const Index widest = (p_ <= 64 ? 4096 : p_ <= kDepth ? 2048 : 8192) / Index(sizeof(T));
    block_ = std::min(k_, round_up(ceil_div(k_, ceil_div(k_, widest)), kTileCols<T>));
    // For few rows, a packed copy of all of V would cost more in fresh memory than it saves.
    if (n_ >= kManyRows) {
      for (Index col = 0; col < k_; col += block_) {
        for (Index row = 0; row < p_; row += slab_) pack(row, col, shared_.emplace_back(blank()));
      }
    }
    const bool repacks = shared_.empty() && p_ > slab_;
    depth_ = std::min(n_, tall || repacks ? kDepth : reader.rows_in_cache(slab_, block_));
  }

  bool run(const Array& bias, const Output& out, Team& team) const {
    const double row_cost = double((p_ * block_ + 16 * (p_ + block_)) * Index(sizeof(T))) / 8;
    Chunks rows(n_, row_cost, shared_.empty() ? kTileRows : depth_);
    if (shared_.empty()) rows.size = std::max(rows.size, round_up(ceil_div(n_, 2), kTileRows));
    std::atomic<bool> finite{true};
    // Tasks that run together write to different rows, and so fault in different pages.
    team.for_each(
        Chunks(rows.count() * ceil_div(k_, block_), row_cost * double(std::min(n_, rows.size))),
        [&] { return Tiles{{depth_, slab_}, {depth_, block_}, {1, block_}, blank()}; },
        [&](Tiles& tiles, Index begin, Index end) {
          for (Index task = begin; task < end; ++task) {
            const Index chunk = task % rows.count(), col = task / rows.count() * block_;
            tiles.bias.assign(bias.segment(col, block_at(col).size()).matrix().transpose());
            for (Index top = rows.begin(chunk); top < rows.end(chunk); top += depth_) {
              multiply_tile(top, rows.end(chunk), col, tiles);
              if (!write_rows(tiles.product, tiles.bias, top, col, out)) finite = false;
            }
          }
        });
    return finite;
  }

 private:
  static constexpr Index kManyRows = 512;

  struct Tiles {
    Panels<T> data, product, bias, factor;
    std::pair<Index, Index> factor_corner{-1, -1};
    Lookahead lookahead{};
  };

  Range slab_at(Index left) const { return {left, std::min(p_, left + slab_)}; }
  Range block_at(Index col) const { return {col, std::min(k_, col + block_)}; }
  Panels<T> blank() const { return as_dots_ ? Panels<T>(block_, slab_) : Panels<T>(slab_, block_); }

  void pack(Index row, Index col, Panels<T>& factor) const {
    const auto part = v_.block(row, col, slab_at(row).size(), block_at(col).size());
    as_dots_ ? factor.assign(part.transpose()) : factor.assign(part);
  }

  const Panels<T>& factor_at(Index row, Index col, Tiles& tiles) const {
    if (!shared_.empty()) return shared_[col / block_ * ceil_div(p_, slab_) + row / slab_];
    const std::pair corner(row, col);
    if (std::exchange(tiles.factor_corner, corner) != corner) pack(row, col, tiles.factor);
    return tiles.factor;
  }

  void multiply_tile(Index top, Index end, Index col, Tiles& tiles) const {
    const auto rows_at = [&](Index first) { return Range{first, std::min(end, first + depth_)}; };
    const Index fetches = as_dots_ ? k_ * ceil_div(depth_, kLanes<T>) * ceil_div(slab_, kLanes<T>)
                                   : kernel_fetches<T>(depth_, block_, slab_);
    Lookahead& lookahead = tiles.lookahead;
    tiles.product.set_rows(rows_at(top).size());
    tiles.product.set_cols(block_at(col).size());
    for (Index left = 0; left < p_; left += slab_) {
      reader_.read(rows_at(top), slab_at(left), tiles.data);
      const bool last = left + slab_ >= p_;
      reader_.queue(rows_at(last ? top + depth_ : top), slab_at(last ? 0 : left + slab_),
                    lookahead);
      lookahead.start(fetches);
      const Panels<T>& factor = factor_at(left, col, tiles);
      as_dots_ ? add_dots(tiles.data, factor, tiles.product, lookahead.cursor)
               : add_product<false>(tiles.data, factor, {0, tiles.data.rows()}, tiles.product,
                                    lookahead.cursor);
    }
  }

  const TileReader<T>& reader_;
  const DenseRef& v_;
  const Index n_, p_, k_;
  Index slab_, block_, depth_;
  bool as_dots_;
  std::vector<Panels<T>> shared_;  // all of V, by block and then by slab
};

}  // namespace

template <class T>
bool packed_multiply(const TileReader<T>& reader, const DenseRef& v, const Array& bias,
                     const Output& out, Team& team) {
  return PackedMultiply<T>(reader, v, out.rows).run(bias, out, team);
}

template bool packed_multiply(const TileReader<float>&, const DenseRef&, const Array&,
                              const Output&, Team&);
template bool packed_multiply(const TileReader<double>&, const DenseRef&, const Array&,
                              const Output&, Team&);

}  // namespace pcakit
