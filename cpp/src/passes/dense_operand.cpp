#include "kernels/product.hpp"
#include "passes/dense_scatter.hpp"
#include "passes/in_place_products.hpp"
#include "passes/packed_multiply.hpp"
#include "passes/remainders.hpp"

namespace pcakit {
namespace {

class DenseOperand final : public Operand {
 public:
  DenseOperand(const Sample& sample, Standardisation standardisation, bool transposed)
      : Operand(sample, std::move(standardisation), transposed) {}

  ColumnSums column_sums(Precision precision) const override {
    ColumnSums sums(cols());
    sum_up(precision, Products::none, sums);
    return sums;
  }

  Scatter scatter(Precision precision, ColumnSums* wanted, Products products) const override {
    ColumnSums sums(wanted || precision == Precision::single ? cols() : 0);
    Scatter result = sum_up(precision, products, sums);
    if (precision == Precision::single && result.noise.size() == 0) {
      // The diagonal has the largest partial sums, and we also have it from shorter runs.
      const Array error = result.matrix.diagonal().array() - sums.squares();
      result.rounding += 2 * (error.abs() * reciprocal(sums.squares())).maxCoeff();
    }
    if (wanted) *wanted = std::move(sums);
    return result;
  }

  NormalProduct normal(const DenseRef& v, Precision precision, bool gram) const override {
    begin_pass();
    return visit_precision(precision, [&](auto t) {
      const InPlaceProducts<decltype(t)> in_place{sample_.view(), standardisation_, transposed_,
                                                  team()};
      auto product = in_place.normal(v, gram);
      return product ? std::move(*product) : packed_normal<decltype(t)>(v, gram);
    });
  }

  bool multiply(const Multiplier& m, Precision precision, const Output& out) const override {
    begin_pass();
    return dense_multiply(sample_.view(), standardisation_, transposed_, m, precision, out, team());
  }

  std::optional<double> squares_outside(const DenseRef& v) const override {
    begin_pass();
    const Array ones = Array::Ones(cols());
    return squared_lengths(tile_reader<double>(), rows(), v, ones.head(v.cols()), ones, team())
        .col(1)
        .sum();
  }

  Dense to_dense() const override {
    Panels<double> all(rows(), cols());
    begin_pass();
    tile_reader<double>().read({0, rows()}, {0, cols()}, all);
    return all.to_dense();
  }

 private:
  template <class T>
  TileReader<T> tile_reader() const {
    return {sample_.view(), standardisation_, transposed_};
  }

  Scatter sum_up(Precision precision, Products products, ColumnSums& sums) const {
    begin_pass();
    const double* row_weights = transposed_ ? nullptr : standardisation_.weights;
    return visit_precision(precision, [&](auto t) {
      return accumulate(tile_reader<decltype(t)>(), rows(), cols(), row_weights, products, sums,
                        team());
    });
  }

  template <class T>
  NormalProduct packed_normal(const DenseRef& v, bool want_gram) const {
    struct Part {
      Panels<T> data, product;  // a tile of B, and that tile times V
      Panels<T> image;
      PanelSums<T> gram;
      Lookahead lookahead;
    };
    const Index p = cols(), k = v.cols(), side = want_gram ? k : 0;
    const TileReader<T> reader = tile_reader<T>();
    const Index depth = std::clamp<Index>(rows(), 1, reader.rows_in_cache(p, k));
    const Panels<T> packed(v);
    PanelSums<T> image(p, k), gram(side, side);
    // The image is summed in T within a chunk, and floats allow only so many tiles.
    Chunks chunks(rows(), double(p * (2 * k + 16)), 4 * depth);
    if (std::is_same_v<T, float>) chunks.size = std::min(chunks.size, 64 * depth);
    chunks.state_bytes = 8 * double(p * (k + depth) + side * side);
    team().reduce(
        chunks, [&] { return Part{{depth, p}, {depth, k}, {p, k}, {side, side}, {}}; },
        [&](Part& part, Index begin, Index end) {
          auto& [data, product, part_image, part_gram, lookahead] = part;
          const Tiling tiles{{begin, end}, depth};
          for (const Range tile : tiles) {
            reader.read(tile, {0, p}, data);
            reader.queue(tiles.after(tile), {0, p}, lookahead);
            lookahead.start(2 * kernel_fetches<T>(depth, k, p));
            product.set_zero();
            product.set_rows(data.rows());
            add_product<false>(data, packed, {0, data.rows()}, product, lookahead.cursor);
            add_product<true>(data, product, {0, p}, part_image, lookahead.cursor);
            if (want_gram) add_scatter(product, {0, k}, part_gram, lookahead.cursor);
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
};

}  // namespace

bool dense_multiply(const DataView& view, const Standardisation& s, bool transposed,
                    const Multiplier& m, Precision precision, const Output& out, Team& team) {
  if (out.rows == 0 || m.v.size() == 0) return true;
  return visit_precision(precision, [&](auto t) {
    using T = decltype(t);
    const auto finite = InPlaceProducts<T>{view, s, transposed, team}.multiply(m, out);
    return finite ? *finite : packed_multiply(TileReader<T>(view, s, transposed), m, out, team);
  });
}

std::unique_ptr<Operand> dense_operand(const Sample& sample, Standardisation standardisation,
                                       bool transposed) {
  return std::make_unique<DenseOperand>(sample, std::move(standardisation), transposed);
}

}  // namespace pcakit
