// B·V at the edges of vectors, tiles, slabs and blocks, whichever way the data is read.
#include "matrix/standardised_matrix.hpp"
#include "reference.hpp"

namespace pcakit::tests {
namespace {

/// `view` holds the numbers of x, whose columns lie near `level`.
template <class T>
void check_product(const DataView& view, const Matrix& x, double level, Index k, bool transposed) {
  const Index p = x.cols();
  // The offset is lost in the rounding of a float near the level, and the scale is no power of two.
  const Standardisation s{Array::Constant(p, level), noise(p, 1, 1).col(0).array() / 3,
                          noise(p, 1, 2).col(0).array().abs() + 0.5};
  Matrix b = ((x.array() - level).rowwise() - s.offset.transpose()).rowwise() * s.scale.transpose();
  if (transposed) b.transposeInPlace();
  const Matrix v = noise(b.cols(), k, 3);
  const Array bias = noise(k, 1, 4).col(0);
  const Matrix expected = times(b, v).rowwise() + bias.matrix().transpose();

  const Options options;
  Threads threads(options);
  const WeightedData data(view, {}, threads);
  const auto standardised = standardise(data, s, transposed);
  const bool single = std::is_same_v<T, float>;
  const auto check_into = [&](auto out) {
    CHECK(standardised->multiply({ColMatrix(v), bias}, single ? Precision::single : Precision::full,
                                 out));
    CHECK_AT_MOST(difference(out.template cast<double>(), expected), single ? 3e-6 : 1e-14);
  };
  check_into(ByRows<T>(b.rows(), k));
  check_into(ByCols<double>(b.rows(), k));
}

template <class T>
void check_layouts(Index n, Index p, Index k) {
  constexpr double kLevel = 1e5;
  const ByRows<T> by_rows = (factors(n, p).array() + kLevel).template cast<T>();
  const ByCols<T> by_cols = by_rows;
  const Matrix x = by_rows.template cast<double>();
  const ByCols<T> left = by_cols.leftCols(p / 2), right = by_cols.rightCols(p - p / 2);
  const DataView views[] = {by_rows, by_cols, DataView(left).append(right)};
  for (const DataView& view : views) {
    for (const bool transposed : {false, true}) {
      set_case(text(n, " × ", p, " by ", k, ", ", sizeof(T), " bytes, layout ", &view - views,
                    transposed ? ", transposed" : ""));
      check_product<T>(view, x, kLevel, k, transposed);
    }
  }
}

TEST(thin_products_are_right_at_every_edge) {
  for (const Index n : {1, 4, 7, 17, 50}) {
    for (const Index p : {3, 8, 9, 23, 67}) {
      for (const Index k : {1, 2, 3, 5})
        check_layouts<double>(n, p, k), check_layouts<float>(n, p, k);
    }
  }
  for (Index k = 4; k <= 26; ++k) {
    check_layouts<double>(3 * k + 1, 701, k), check_layouts<float>(3 * k + 1, 701, k);
  }
}

TEST(long_products_are_right_across_tiles_and_slabs) {
  // The last tile or slab of the first two is shorter than a vector.
  const Index shapes[][3] = {{6145, 17, 1}, {16, 4097, 2}, {1539, 201, 7}, {130, 2051, 11}};
  for (const auto& [n, p, k] : shapes)
    check_layouts<double>(n, p, k), check_layouts<float>(n, p, k);
}

TEST(wide_results_are_right_across_blocks) {
  const Index shapes[][3] = {{37, 5, 2051}, {515, 3, 1100}, {21, 261, 1031}, {513, 70, 530}};
  for (const auto& [n, p, k] : shapes)
    check_layouts<double>(n, p, k), check_layouts<float>(n, p, k);
}

TEST(bytes_multiply_exactly_at_their_extremes) {
  const Index shapes[][2] = {{1, 33}, {511, 32}, {1027, 45}, {1537, 259}};
  for (const auto& [n, p] : shapes) {
    set_case(text(n, " × ", p));
    const ByRows<std::uint8_t> bytes =
        (255 * (noise(n, p).array() > -1).cast<int>()).cast<std::uint8_t>();
    Standardisation s = Standardisation::identity(p);
    s.shift.head(p / 2) = 255;
    const Matrix b = bytes.cast<double>().rowwise() - s.shift.matrix().transpose();
    const Options options;
    Threads threads(options);
    const WeightedData data(bytes, {}, threads);
    const Scatter scatter =
        standardise(data, s)->scatter(Precision::single, nullptr, ScatterPrecision::bytes);
    CHECK(Matrix(scatter.matrix) == times(b.transpose(), b));
  }
}

TEST(coarse_products_err_as_their_noise_says) {
  // Columns of two values, which rounding to the nearest step would bias, and one with a spike.
  const Index n = 20001, p = 21;
  ByRows<float> x = (noise(n, p).array() > 0).cast<float>() * 0.37f - 0.11f;
  x(5, 0) = 1e4;
  const Options options;
  Threads threads(options);
  const WeightedData data(x, {}, threads);
  const Scatter scatter = standardise(data, Standardisation::identity(p))
                              ->scatter(Precision::single, nullptr, ScatterPrecision::int16);
  const ColMatrix exact = times(x.cast<double>().transpose(), x.cast<double>());
  const ColMatrix variance = exact.diagonal() * scatter.noise.matrix().transpose();
  const ColMatrix deviations =
      (scatter.matrix - exact).array() / (variance + variance.transpose()).array().sqrt();
  CHECK_AT_MOST(deviations.cwiseAbs().maxCoeff(), 5);
  CHECK_AT_MOST(deviations.squaredNorm(), double(p * p));
  CHECK_AT_MOST(scatter.noise.tail(p - 1).maxCoeff(), 1e-7 * exact(1, 1) / double(n));
}

TEST(a_missing_value_spoils_its_own_row_alone) {
  Options options;
  options.missing = Missing::drop;
  const Index n = 29, p = 43;
  for (const Index k : {1, 5, 30}) {
    const AffineMap map{{Vector::Ones(p), Vector::Zero(p)}, noise(k, p), Vector::Ones(k)};
    for (Index row = 0; row < n; ++row) {
      set_case(text(k, " outputs, row ", row));
      Matrix x = factors(n, p);
      x(row, p - 1 - row) = kNaN;
      const ByCols<double> by_cols = x;
      for (const DataView& view : {DataView(x), DataView(by_cols)}) {
        const Matrix mapped = map(view, options);
        CHECK(mapped.row(row).array().isNaN().all() && mapped.array().isNaN().count() == k);
        CHECK_THROWS(NonFinite, map(view));
      }
    }
  }
}

}  // namespace
}  // namespace pcakit::tests
