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
    start_reading<double>().read({0, rows()}, {0, cols()}, all);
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

  /// As many rows of `width` columns as stay in cache, but enough to repay loading a V of k
  /// columns.
  template <class T>
  Index tile_rows(const TileReader<T>& reader, Index width, Index k) const {
    const Index fitting = (16 << 10) / (std::max(width, k) * Index(sizeof(T)));
    const Index least =
        reader.is_turned() ? 64 : std::clamp<Index>(2 * k, width > kDepth ? 32 : 16, 64);
    return std::clamp<Index>(rows(), 1, round_up(std::clamp(fitting, least, kDepth), 16));
  }

  template <class T>
  NormalProduct normal_in(const DenseRef& v, bool want_gram) const {
    struct Part {
      Tiles<T> tiles;
      PanelSums<T> image, gram;
    };
    const Index p = cols(), k = v.cols(), side = want_gram ? k : 0;
    const TileReader<T> reader = start_reading<T>();
    const Index depth = tile_rows(reader, p, k);
    const Panels<T> packed(v);
    PanelSums<T> image(p, k), gram(side, side);
    team().reduce(
        Chunks(rows(), double(p * (2 * k + 16)), 4 * depth),
        [&] { return Part{{{depth, p}, {depth, k}, {}}, {p, k}, {side, side}}; },
        [&](Part& part, Index begin, Index end) {
          auto& [data, product, lookahead] = part.tiles;
          for (Index top = begin; top < end; top += depth) {
            reader.read({top, std::min(end, top + depth)}, {0, p}, data);
            reader.queue({top + depth, std::min(end, top + 2 * depth)}, {0, p}, lookahead);
            lookahead.start(2 * kernel_steps<T>(depth, k, p));
            product.set_zero();
            product.set_rows(data.rows());
            add_product<false>(data, packed, {0, data.rows()}, product, lookahead.cursor);
            add_product<true>(data, product, {0, p}, part.image, lookahead.cursor);
            if (want_gram) add_scatter(product, {0, k}, part.gram, lookahead.cursor);
          }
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
    // B is read a slab of columns at a time, so that a tile stays in cache however wide B is. If
    // memory runs down the columns, a tall tile reads longer runs of it.
    const TileReader<T> reader = start_reading<T>();
    const Index p = cols(), k = v.cols();
    const bool tall = reader.is_turned() && k <= 16;
    const bool thin = 2 * k <= kLanes<T> && p >= 2 * kLanes<T>;
    const Index width = std::min(p, tall ? 32 : kDepth);
    const Index depth = tall ? std::clamp<Index>(rows(), 1, kDepth) : tile_rows(reader, width, k);
    const Index steps = thin ? k * ceil_div(depth, kLanes<T>) * ceil_div(width, kLanes<T>)
                             : kernel_steps<T>(depth, k, width);
    const auto slab_at = [&](Index left) { return Range{left, std::min(p, left + width)}; };
    std::vector<Panels<T>> slabs;
    for (Index left = 0; left < p; left += width) {
      const auto part = v.middleRows(left, slab_at(left).size());
      thin ? slabs.emplace_back(part.transpose()) : slabs.emplace_back(part);
    }
    const Panels<T> packed_bias(bias.matrix().transpose());
    std::atomic<bool> finite{true};
    team().for_each(
        Chunks(rows(), double(p * k + 16 * (p + k)), depth),
        [&] { return Tiles<T>{{depth, width}, {depth, k}, {}}; },
        [&](Tiles<T>& tiles, Index begin, Index end) {
          auto& [data, product, lookahead] = tiles;
          const auto rows_at = [&](Index top) { return Range{top, std::min(end, top + depth)}; };
          for (Index top = begin; top < end; top += depth) {
            product.set_rows(rows_at(top).size());
            for (Index left = 0; left < p; left += width) {
              reader.read(rows_at(top), slab_at(left), data);
              const bool last = left + width >= p;
              reader.queue(rows_at(last ? top + depth : top), slab_at(last ? 0 : left + width),
                           lookahead);
              lookahead.start(steps);
              const Panels<T>& slab = slabs[left / width];
              thin ? add_dots(data, slab, product, lookahead.cursor)
                   : add_product<false>(data, slab, {0, data.rows()}, product, lookahead.cursor);
            }
            if (!write_rows(product, packed_bias, top, out)) finite = false;
          }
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
