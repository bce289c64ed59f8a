#include "passes/in_place_multiply.hpp"

#include "data/lines.hpp"
#include "kernels/line_products.hpp"
#include "kernels/panels.hpp"

namespace pcakit {
namespace {

/// The kernels see D, the data less its centre rounded to T. With r what that rounding left,
/// B = (D − 1·rᵀ)·diag(scale), and r and the scale go to V or to the product, which are small.
template <class T>
class InPlaceMultiply {
 public:
  InPlaceMultiply(const Lines<T>& lines, const Standardisation& s, bool transposed,
                  const DenseRef& v, const Array& bias, Index rows)
      : lines_(lines),
        scale_(s.scale),
        n_(rows),
        p_(v.rows()),
        k_(v.cols()),
        transposed_(transposed),
        along_(lines.are_rows() != transposed),
        centre_((s.shift + s.offset).template cast<T>()),
        remainder_(((s.shift - centre_.template cast<double>()) + s.offset) * s.scale),
        bias_(bias) {
    if (transposed) {
      v_sums_ = v.colwise().sum().transpose();
    } else {
      bias_ -= v.transpose().lazyProduct(remainder_.matrix()).array();
    }
    const bool scaled = !transposed && (scale_ != 1).any();
    if (scaled) own_v_ = (scale_.matrix().asDiagonal() * v).template cast<T>();
    if constexpr (std::is_same_v<T, double>) {
      v_ = {v.data(), v.outerStride()};
    } else if (!scaled) {
      own_v_ = v.cast<T>();
    }
    if (own_v_.size() > 0) v_ = {own_v_.data(), p_};

    // One group of columns takes the data as fast as memory gives it, so its tiles are long
    // streams. Several groups read each slab again from the L1 cache, and fetch the next meanwhile.
    const bool streams = k_ <= kWidestGroup;
    const Index run = (streams ? 24 << 10 : 6 << 10) / kBytes;
    const Index lines_wanted = round_up((streams ? 384 << 10 : 48 << 10) / (p_ * kBytes) + 1, 24);
    depth_ = std::min({n_, run, along_ ? lines_wanted : run});
    slab_ = along_ ? (streams ? 4096 : 4096 / kBytes) : streams ? 8 : 12;
    looks_ahead_ = !streams && likely_out_of_cache(n_, p_);
  }

  bool run(const Output& out, Team& team) const {
    const Index stride = round_up(depth_ + held_for(1), kLanes<T>) + kLanes<T>;
    const double row_cost = double((p_ * (k_ + 4) + 16 * k_) * kBytes) / 8;
    std::atomic<bool> finite{true};
    team.for_each(
        Chunks(n_, row_cost, along_ ? 12 : 1024),
        [&] { return Tile{AlignedBuffer<T>(k_ * stride), {}, {}}; },
        [&](Tile& tile, Index begin, Index end) {
          const Columns<T> product{tile.storage.get() + kLanes<T>, stride};
          const auto rows_at = [&](Index top) { return Range{top, std::min(end, top + depth_)}; };
          for (Index top = begin; top < end; top += depth_) {
            add_tile(rows_at(top), rows_at(top + depth_), product, tile);
            for (Index j = 0; j < k_; ++j) {
              if (!write_column(product[j], rows_at(top), j, out)) finite = false;
            }
          }
        });
    return finite;
  }

 private:
  static constexpr Index kBytes = sizeof(T);
  using Numbers = Eigen::Array<T, Eigen::Dynamic, 1>;

  struct Tile {
    AlignedBuffer<T> storage;  // of the product, with the room that kernels need around each column
    std::vector<const T*> starts;
    Lookahead lookahead;
  };

  Range slab_at(Index left) const { return {left, std::min(p_, left + slab_)}; }

  void queue(Range rows, Range cols, Lookahead& lookahead) const {
    const Index steps = ceil_div(k_, kWidestGroup) * depth_ * cols.size() / kTileCols<T>;
    const auto [lines, span] = along_ ? std::pair(rows, cols) : std::pair(cols, rows);
    lookahead.clear();
    for (Index line = lines.begin; line < lines.end && span.size() > 0; ++line) {
      lookahead.add(lines_[line] + span.begin, span.size() * kBytes);
    }
    lookahead.start(steps);
  }

  /// product += D[rows, :]·V
  void add_tile(Range rows, Range next, Columns<T> product, Tile& tile) const {
    if (looks_ahead_ && along_) queue(next, {0, p_}, tile.lookahead);
    for (Index left = 0; left < p_; left += slab_) {
      if (looks_ahead_ && !along_) {
        const bool last = left + slab_ >= p_;
        queue(last ? next : rows, slab_at(last ? 0 : left + slab_), tile.lookahead);
      }
      const Range lines = along_ ? rows : slab_at(left), span = along_ ? slab_at(left) : rows;
      tile.starts.resize(lines.size());
      for (Index i = 0; i < lines.size(); ++i)
        tile.starts[i] = lines_[lines.begin + i] + span.begin;
      const auto add = [&](const auto& band) {
        for_each_group(k_, [&](Index j, auto count) {
          constexpr int kCount = decltype(count)::value;
          along_
              ? add_along<kCount>(band, v_.from(left, j), product.from(0, j), tile.lookahead.cursor)
              : add_across<kCount>(band, v_.from(left, j), product.from(0, j),
                                   tile.lookahead.cursor);
        });
      };
      const T* const* starts = tile.starts.data();
      lines_.are_rows()
          ? add(Band<T, false>{starts, lines.size(), span.size(), &centre_[span.begin]})
          : add(Band<T, true>{starts, lines.size(), span.size(), &centre_[lines.begin]});
    }
  }

  /// Turns column j of D·V into that of the result, and clears it. Returns whether it is finite.
  bool write_column(T* product, Range rows, Index j, const Output& out) const {
    Eigen::Map<Numbers> column(product, rows.size());
    if (transposed_) {
      const auto part = [&](const Array& a) { return a.segment(rows.begin, rows.size()); };
      column = (column.template cast<double>() * part(scale_) - v_sums_[j] * part(remainder_))
                   .template cast<T>();
    }
    const auto write = [&](auto* first) {
      auto* __restrict to = first + rows.begin * out.row_stride + j * out.col_stride;
      const T bias = T(bias_[j]);
      std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t> not_finite = 0;
      for (Index i = 0, stride = out.row_stride; i < rows.size(); ++i) {
        const T x = std::exchange(product[i], T(0)) + bias;
        to[i * stride] = x;
        not_finite |= x - x != 0;
      }
      return !not_finite;
    };
    const bool finite =
        out.is_float ? write(static_cast<float*>(out.data)) : write(static_cast<double*>(out.data));
    std::fill_n(product + rows.size(), held_for(1), T(0));
    return finite;
  }

  const Lines<T>& lines_;
  const Array& scale_;
  const Index n_, p_, k_;
  const bool transposed_, along_;  // along_: the rows of B are the lines
  const Numbers centre_;
  const Array remainder_;  // r∘scale
  Array bias_, v_sums_;
  Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic> own_v_;
  Columns<const T> v_{};
  Index depth_, slab_;
  bool looks_ahead_;
};

/// Whether products with data that is not yet scaled stay far inside the range of T.
template <class T>
bool is_moderate(const Array& scale) {
  const double limit = std::ldexp(1.0, std::numeric_limits<T>::max_exponent / 3);
  return scale.maxCoeff() < limit &&
         (scale.minCoeff() > 1 / limit || (scale == 0 || scale > 1 / limit).all());
}

}  // namespace

template <class T>
std::optional<bool> in_place_multiply(const DataView& view, const Standardisation& s,
                                      bool transposed, const DenseRef& v, const Array& bias,
                                      const Output& out, Team& team) {
  // Each result costs more here than in a packed tile, which short lines and sums do not repay.
  const Index length = view.is_row_major() ? view.cols() : view.rows();
  const Index widest = std::min<Index>({24, 3 + length / (2 * kLanes<T>), 4 + v.rows() / 5});
  if (s.weights || v.cols() > widest) return std::nullopt;
  const auto lines = Lines<T>::of(view);
  if (!lines || !is_moderate<T>(s.scale)) return std::nullopt;
  return InPlaceMultiply<T>(*lines, s, transposed, v, bias, out.rows).run(out, team);
}

template std::optional<bool> in_place_multiply<float>(const DataView&, const Standardisation&, bool,
                                                      const DenseRef&, const Array&, const Output&,
                                                      Team&);
template std::optional<bool> in_place_multiply<double>(const DataView&, const Standardisation&,
                                                       bool, const DenseRef&, const Array&,
                                                       const Output&, Team&);

}  // namespace pcakit
