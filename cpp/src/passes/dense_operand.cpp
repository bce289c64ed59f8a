#include "kernels/product.hpp"
#include "passes/dense_scatter.hpp"
#include "passes/write_rows.hpp"

namespace pcakit {
namespace {

class DenseOperand final : public Operand {
 public:
  DenseOperand(const Sample& sample, Standardisation standardisation, bool transposed)
      : Operand(sample, std::move(standardisation), transposed) {}

  ColumnSums column_sums(Precision precision) const override {
    ColumnSums sums(cols());
    sum_up(precision, false, sums);
    return sums;
  }

  Scatter scatter(Precision precision, ColumnSums* wanted) const override {
    ColumnSums sums(cols());
    Scatter result{sum_up(precision, true, sums)};
    if (precision == Precision::single) {
      // The diagonal has the largest partial sums, and we also have it from shorter runs.
      const Array error = result.matrix.diagonal().array() - sums.squares();
      result.rounding += 2 * (error.abs() * reciprocal(sums.squares())).maxCoeff();
    }
    if (wanted) *wanted = std::move(sums);
    return result;
  }

  NormalProduct normal(const DenseRef& v, Precision precision, bool gram) const override {
    return visit_precision(precision, [&](auto t) { return normal_in<decltype(t)>(v, gram); });
  }

  bool multiply(const DenseRef& v, const Array& bias, Precision precision,
                const Output& out) const override {
    return visit_precision(precision,
                           [&](auto t) { return multiply_in<decltype(t)>(v, bias, out); });
  }

  Dense to_dense() const override {
    Panels<double> all(rows(), cols());
    start_reading<double>().read({0, rows()}, all);
    return all.to_dense();
  }

 private:
  /// One thread's tile of B, and that tile times V.
  template <class T>
  struct Tiles {
    Panels<T> data, product;
    Lookahead lookahead;
  };

  template <class T>
  TileReader<T> start_reading() const {
    begin_pass();
    return {sample_.view(), standardisation_, transposed_};
  }

  Dense sum_up(Precision precision, bool products, ColumnSums& sums) const {
    const double* row_weights = transposed_ ? nullptr : standardisation_.weights;
    return visit_precision(precision, [&](auto t) {
      return accumulate(start_reading<decltype(t)>(), rows(), cols(), row_weights, products, sums,
                        team());
    });
  }

  /// As many rows as stay in cache, but enough to repay loading a V of k columns.
  template <class T>
  Index tile_rows(Index k) const {
    const Index fitting = (64 << 10) / (std::max(cols(), k) * Index(sizeof(T)));
    const Index least = std::clamp<Index>(2 * k, 16, 64);
    return std::clamp<Index>(rows(), 1, round_up(std::clamp(fitting, least, kDepth), 16));
  }

  /// Reads rows `begin` to `end` a tile at a time, multiplies each by v, and calls then(top row).
  template <class T, class Then>
  void sweep(const TileReader<T>& reader, const Panels<T>& v, Index begin, Index end, Index steps,
             Tiles<T>& tiles, const Then& then) const {
    const Index depth = tile_rows<T>(v.cols());
    for (Index top = begin; top < end; top += depth) {
      reader.read({top, std::min(end, top + depth)}, tiles.data);
      reader.queue({top + depth, std::min(end, top + 2 * depth)}, tiles.lookahead);
      tiles.lookahead.start(steps);
      tiles.product.set_rows(tiles.data.rows());
      add_product<false>(tiles.data, v, {0, tiles.data.rows()}, tiles.product,
                         tiles.lookahead.cursor);
      then(top);
    }
  }

  template <class T>
  NormalProduct normal_in(const DenseRef& v, bool want_gram) const {
    struct Part {
      Tiles<T> tiles;
      PanelSums<T> image, gram;
    };
    const Index p = cols(), k = v.cols(), side = want_gram ? k : 0, depth = tile_rows<T>(k);
    const TileReader<T> reader = start_reading<T>();
    const Panels<T> packed(v);
    PanelSums<T> image(p, k), gram(side, side);
    team().reduce(
        Chunks(rows(), double(p * (2 * k + 16)), 4 * depth),
        [&] { return Part{{{depth, p}, {depth, k}, {}}, {p, k}, {side, side}}; },
        [&](Part& part, Index begin, Index end) {
          Tiles<T>& tiles = part.tiles;
          sweep(reader, packed, begin, end, 2 * kernel_steps<T>(depth, k, p), tiles, [&](Index) {
            add_product<true>(tiles.data, tiles.product, {0, p}, part.image,
                              tiles.lookahead.cursor);
            if (want_gram) add_scatter(tiles.product, {0, k}, part.gram, tiles.lookahead.cursor);
            tiles.product.set_zero();
          });
        },
        [&](Part& part) {
          image.absorb(part.image);
          gram.absorb(part.gram);
        });
    NormalProduct result{image.to_dense(), gram.to_dense()};
    mirror_lower_triangle(result.gram);
    return result;
  }

  template <class T>
  bool multiply_in(const DenseRef& v, const Array& bias, const Output& out) const {
    const Index p = cols(), k = v.cols(), depth = tile_rows<T>(k);
    const TileReader<T> reader = start_reading<T>();
    const Panels<T> packed(v), packed_bias(bias.matrix().transpose());
    std::atomic<bool> finite{true};
    team().for_each(
        Chunks(rows(), double(p * k + 16 * (p + k)), depth),
        [&] { return Tiles<T>{{depth, p}, {depth, k}, {}}; },
        [&](Tiles<T>& tiles, Index begin, Index end) {
          sweep(reader, packed, begin, end, kernel_steps<T>(depth, k, p), tiles, [&](Index top) {
            if (!write_rows(tiles.product, packed_bias, top, out)) finite = false;
          });
        });
    return finite;
  }
};

}  // namespace

std::unique_ptr<Operand> dense_operand(const Sample& sample, Standardisation standardisation,
                                       bool transposed) {
  return std::make_unique<DenseOperand>(sample, std::move(standardisation), transposed);
}

}  // namespace pcakit
