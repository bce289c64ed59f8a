// A tile of floats as 16-bit integers, for a scatter matrix at twice the pace.
#pragma once

#include "kernels/int16_pairs.hpp"
#include "matrix/summing_tile.hpp"
#include "runtime/random.hpp"

namespace pcakit {

/// If `Exact`, the entries are whole numbers of 9 bits. Otherwise each column
/// gets a step of its own, and is rounded to it up or down at random. So the errors have mean 0 and
/// are independent, whatever the data, and their variance is at most step² / 4.
///
/// An exact tile of small counts is packed into bytes instead, which saves 30% of a fit of
/// genotypes.
template <bool Exact>
class Int16Tile {
 public:
  using Number = float;

  Int16Tile(Index rows, Index cols, Index summed)
      : floats_(rows, cols, summed),
        pairs_(ceil_div(rows, 2), cols),
        quads_(Exact ? ceil_div(rows, 4) : 0, cols),
        steps_(Array::Ones(round_up(cols, Panels<Int16Pair>::kPadding))),
        widest_steps_(Array::Zero(steps_.size())) {}

  /// Rounded tiles are kept short, since fewer rows allow a finer step.
  static Index rows_for(Index cols, ScatterPrecision products) {
    return Exact ? 2 * SummingTile<float>::rows_for(cols, products) : kDepth;
  }

  static Index fetches_for(Index rows, Index cols) {
    return SummingTile<float>::fetches_for(rows / 2, cols);
  }

  void read(const TileReader<float>& reader, Range rows, Range cols, const double* weights) {
    floats_.read(reader, rows, cols, weights);
    if (Exact && (in_quads_ = pack_quads())) return;
    pairs_.set_rows(ceil_div(rows.size(), 2));
    Random random(rows.begin);
    for (Index col = 0; col < cols.size(); col += W) round_panel(col, random);
    if (!Exact) widest_steps_ = widest_steps_.max(steps_);
  }

  void add_scatter_to(PanelSums<float>& scatter, Range cols, Lookahead::Cursor& lookahead) const {
    InSteps sink{scatter, steps_.data()};
    if constexpr (Exact) {
      if (in_quads_) return add_scatter(quads_, cols, sink, lookahead);
    }
    add_scatter(pairs_, cols, sink, lookahead);
  }

  PanelSums<float>& sums() { return floats_.sums(); }

  /// Raises each of `variances` to that of any error so far in its column.
  void bound_noise(Array& variances) const {
    variances = variances.max(widest_steps_.head(variances.size()).square() / 4);
  }

 private:
  static constexpr Index W = kLanes<float>;
  using Floats = Vec<float>;
  using Bits = Vec<std::uint32_t>;

  /// Adds the kernel's sums to a matrix, in the data's units.
  struct InSteps {
    template <int Rows, int Vectors, class Sum>
    PCAKIT_INLINE void take(Index row, Index col, const Sum& sum) {
      alignas(kCacheLine) Int16Pair tile[Vectors][Rows][W];
#pragma GCC unroll 32
      for (int s = 0; s < Vectors * Rows; ++s)
        store(tile[s / Rows][s % Rows], whole(sum(s % Rows, s / Rows)));
      for (int v = 0; v < Vectors; ++v) {
        double* to = matrix.at(row, col + v * W);
        for (int i = 0; i < Rows; ++i, to += W) {
          for (int j = 0; j < W; j += kLanes<double>) {
            auto x = load_as<double, Int16Pair>(tile[v][i] + j);
            if (!Exact) x *= steps[row + i] * load<Vec<double>>(steps + col + v * W + j);
            store(to + j, load<Vec<double>>(to + j) + x);
          }
        }
      }
    }

    static PCAKIT_INLINE Vec<Int16Pair> whole(Vec<Int16Pair> sum) { return sum; }
    static PCAKIT_INLINE Bits whole(Bits halves) { return (halves & 0xffff) + (halves >> 16); }

    PanelSums<float>& matrix;
    const double* steps;
  };

  /// The largest factors that keep the entries in 16 bits, and each column's length under
  /// 2^15.5 = 46,341, so that no dot product overflows.
  Floats inverse_steps(const float* panel) const {
    Floats squares[2] = {}, largest{};
    for (Index i = 0; i < pairs_.rows(); ++i) {
      const auto a = load<Floats>(panel + 2 * i * W), b = load<Floats>(panel + (2 * i + 1) * W);
      const Floats either = a * a > b * b ? a * a : b * b;
      squares[0] += a * a, squares[1] += b * b, largest = either > largest ? either : largest;
    }
    Floats inverse;
    for (Index j = 0; j < W; ++j) {
      const float size = std::max(squares[0][j] + squares[1][j], 2 * largest[j]) + 1e-35f;
      inverse[j] = 46200 / std::sqrt(size);
    }
    return inverse;
  }

  /// Returns false, at the first panel that shows it, if some entry is negative or too large.
  bool pack_quads() {
    const Panels<float>& tile = floats_.tile();
    quads_.set_rows(ceil_div(tile.rows(), 4));
    for (Index col = 0; col < tile.cols(); col += W) {
      const float* from = tile.at(0, col);
      ByteQuad* to = quads_.at(0, col);
      Bits all{};
      for (Index i = 0, count = quads_.rows(); i < count; ++i) {
        Bits quad{};
#pragma GCC unroll 4
        for (int r = 0; r < 4; ++r) {
          const Bits x = Bits(load<Floats>(from + (4 * i + r) * W) + 0x1.8p23f) & 0xffff;
          all |= x, quad |= x << 8 * r;
        }
        store(to + i * W, quad);
      }
      if (any_up_to(W, [&](Index j) { return all[j] > kLargestInQuad; })) return false;
    }
    return true;
  }

  void round_panel(Index col, Random& random) {
    const float* from = floats_.tile().at(0, col);
    Floats inverse{};
    Bits dice[2] = {};
    if constexpr (!Exact) {
      inverse = inverse_steps(from);
      for (Index j = 0; j < W; ++j) {
        steps_[col + j] = 1 / double(inverse[j]);
        dice[0][j] = std::uint32_t(random()), dice[1][j] = std::uint32_t(random());
      }
    }
    const auto rounded = [&](Index row, Bits& die) {
      auto x = load<Floats>(from + row * W);
      if constexpr (!Exact) {
        // A column that is out of range gives zeros, and is refused for its sums.
        die = die * 1664525 + 1013904223;  // a linear congruential generator
        x = inverse > 0
                ? x * inverse + __builtin_convertvector(Vec<Int16Pair>(die), Floats) * 0x1p-32f
                : Floats{};
      }
      return Bits(x + 0x1.8p23f);  // which leaves the nearest integer in the low bits
    };
    Int16Pair* to = pairs_.at(0, col);
    for (Index i = 0, count = pairs_.rows(); i < count; ++i) {
      store(to + i * W, (rounded(2 * i, dice[0]) & 0xffff) | rounded(2 * i + 1, dice[1]) << 16);
    }
  }

  SummingTile<float> floats_;
  Panels<Int16Pair> pairs_;
  Panels<ByteQuad> quads_;
  bool in_quads_ = false;
  Array steps_, widest_steps_;
};

}  // namespace pcakit
