#include "kernels/product.hpp"
#include "matrix/dense_scatter.hpp"
#include "matrix/in_place_products.hpp"
#include "matrix/packed_multiply.hpp"
#include "matrix/row_distances.hpp"
#include "matrix/tile_pass.hpp"

namespace pcakit {
namespace {

/// The most tiles whose products are summed in floats before they go into doubles.
constexpr Index kMostFloatTiles = 64;

class DenseMatrix final : public StandardisedMatrix {
 public:
  DenseMatrix(const WeightedData& data, Standardisation standardisation, bool transposed)
      : StandardisedMatrix(data, std::move(standardisation), transposed) {}

  ColumnSums column_sums(Precision precision) const override {
    ColumnSums sums(cols());
    sum_up(precision, ScatterPrecision::none, sums);
    return sums;
  }

  Scatter scatter(Precision precision, ColumnSums* wanted,
                  ScatterPrecision products) const override {
    ColumnSums sums(wanted || precision == Precision::single ? cols() : 0);
    Scatter result = sum_up(precision, products, sums);
    if (precision == Precision::single && result.noise.size() == 0) {
      const Array error = result.matrix.diagonal().array() - sums.squares();
      result.rounding += measured_rounding(error, sums.squares());
    }
    if (wanted) *wanted = std::move(sums);
    return result;
  }

  GramProduct gram_times(const MatrixRef& v, Precision precision, bool gram) const override {
    begin_pass();
    return visit_precision(precision, [&](auto t) {
      const InPlaceProducts<decltype(t)> in_place{data_.view(), standardisation_, transposed_,
                                                  threads()};
      auto product = in_place.gram_times(v, gram);
      return product ? std::move(*product) : packed_gram_times<decltype(t)>(v, gram);
    });
  }

  bool multiply(const Multiplier& m, Precision precision, const Output& out) const override {
    begin_pass();
    return dense_multiply(data_.view(), standardisation_, transposed_, m, precision, out,
                          threads());
  }

  std::optional<double> squares_outside(const MatrixRef& v) const override {
    begin_pass();
    const Array ones = Array::Ones(cols());
    return squared_lengths(tile_reader<double>(), rows(), v, ones.head(v.cols()), ones, threads())
        .col(1)
        .sum();
  }

  ColMatrix to_dense() const override {
    Panels<double> all(rows(), cols());
    begin_pass();
    tile_reader<double>().read({0, rows()}, {0, cols()}, all);
    return all.to_dense();
  }

 private:
  template <class T>
  TileReader<T> tile_reader() const {
    return {data_.view(), standardisation_, transposed_};
  }

  Scatter sum_up(Precision precision, ScatterPrecision products, ColumnSums& sums) const {
    begin_pass();
    const double* row_weights = transposed_ ? nullptr : standardisation_.weights;
    return visit_precision(precision, [&](auto t) {
      return accumulate(tile_reader<decltype(t)>(), rows(), cols(), row_weights, products, sums,
                        threads());
    });
  }

  template <class T>
  GramProduct packed_gram_times(const MatrixRef& v, bool want_gram) const {
    struct Part {
      Panels<T> tile, product;  // a tile of B, and that tile times V
      Panels<T> image;
      PanelSums<T> gram;
      Lookahead lookahead;
    };
    const Index p = cols(), k = v.cols(), side = want_gram ? k : 0;
    const TileReader<T> reader = tile_reader<T>();
    const Index depth = std::clamp<Index>(rows(), 1, reader.rows_in_cache(p, k));
    const Panels<T> packed(v);
    PanelSums<T> image(p, k), gram(side, side);
    Chunks chunks(rows(), double(p * (2 * k + kReadCost)), 4 * depth);
    if (std::is_same_v<T, float>) chunks.size = std::min(chunks.size, kMostFloatTiles * depth);
    chunks.state_bytes = 8 * double(p * (k + depth) + side * side);
    for_each_tile(
        threads(), chunks, depth,
        [&] { return Part{{depth, p}, {depth, k}, {p, k}, {side, side}, {}}; },
        [&](Part& part, Range rows, Range next) {
          auto& [tile, product, part_image, part_gram, lookahead] = part;
          reader.read(rows, {0, p}, tile);
          reader.prefetch(next, {0, p}, 2 * kernel_fetches<T>(depth, k, p), lookahead);
          product.set_zero();
          product.set_rows(tile.rows());
          add_product<false>(tile, packed, {0, tile.rows()}, product, lookahead.cursor);
          add_product<true>(tile, product, {0, p}, part_image, lookahead.cursor);
          if (want_gram) add_scatter(product, {0, k}, part_gram, lookahead.cursor);
        },
        [&](Part& part) {
          image.absorb(part.image);
          gram.absorb(part.gram);
        });
    GramProduct result{image.to_dense(), gram.to_dense()};
    mirror_lower_triangle(result.gram);
    return result;
  }
};

}  // namespace

bool dense_multiply(const DataView& view, const Standardisation& s, bool transposed,
                    const Multiplier& m, Precision precision, const Output& out, Threads& threads) {
  if (out.rows == 0 || m.v.size() == 0) return true;
  return visit_precision(precision, [&](auto t) {
    using T = decltype(t);
    const auto finite = InPlaceProducts<T>{view, s, transposed, threads}.multiply(m, out);
    return finite ? *finite : packed_multiply(TileReader<T>(view, s, transposed), m, out, threads);
  });
}

std::unique_ptr<StandardisedMatrix> standardise_dense(const WeightedData& data,
                                                      Standardisation standardisation,
                                                      bool transposed) {
  return std::make_unique<DenseMatrix>(data, std::move(standardisation), transposed);
}

}  // namespace pcakit
