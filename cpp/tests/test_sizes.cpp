// Sizes on both sides of every vector, tile and block edge, for every instruction set.
#include "matrix/standardised_matrix.hpp"
#include "reference.hpp"

namespace pcakit::tests {
namespace {

struct Shape {
  Index rows, cols;
};

/// Vectors hold 2 to 16 numbers, and register tiles are 4 or 8 by three vectors. Blocks have 16,
/// 32, 48, 64, 96 or 256 lines, and the scatter changes its method above 256 columns.
std::vector<Shape> awkward_shapes() {
  std::vector<Shape> shapes;
  for (Index cols = 1; cols <= 26; ++cols) shapes.push_back({2 + cols * 7 % 37, cols});
  for (const Index edge : {16, 32, 48, 64, 96, 256}) {
    for (Index size = edge - 1; size <= edge + 1; ++size) {
      shapes.push_back({size, 11});
      shapes.push_back({13, size});
      shapes.push_back({2 * edge + 3, size});
    }
  }
  return shapes;
}

/// Calls visit(views, x) for each shape, dense and sparse, stored as T by rows and by columns.
template <class T>
void for_each_storage(void (*visit)(const std::vector<DataView>&, const Matrix&)) {
  for (const auto [rows, cols] : awkward_shapes()) {
    const auto name = text(rows, " x ", cols, " of ", sizeof(T), " bytes, ");
    const Matrix x = factors(rows, cols), holes = mostly_zero(rows, cols);
    set_case(name + "dense");
    const ByRows<T> by_rows = x.cast<T>();
    const ByCols<T> by_cols = by_rows;
    visit({by_rows, by_cols}, x);
    if (rows < 10) continue;  // perhaps all zero
    set_case(name + "sparse");
    const Eigen::SparseMatrix<T> csc = holes.cast<T>().sparseView();
    const Eigen::SparseMatrix<T, Eigen::RowMajor> csr = csc;
    visit({csr, csc}, holes);
  }
}

void check_fits(const std::vector<DataView>& views, const Matrix& x) {
  const Matrix expected = plain_covariance(x);
  const Index k = std::min({x.rows() - 1, x.cols(), 1 + x.cols() % 5});
  for (const DataView& view : views) {
    const bool float32 = view.is_float32();
    CHECK_AT_MOST(difference(covariance(view), expected), float32 ? 1e-5 : 1e-13);
    check_promise(fit_pca(view, keeping(k)), expected, float32);
    check_promise(fit_pca(view, keeping(k, Solver::lanczos)), expected, float32);
  }
}

TEST(fits_at_awkward_sizes) {
  for_each_storage<double>(check_fits);
  for_each_storage<float>(check_fits);
}

template <class T>
void check_maps(const std::vector<DataView>& views, const Matrix& x) {
  const Index k = 1 + (x.rows() + 3 * x.cols()) % 51;
  const AffineMap map{
      {noise(x.cols(), 1), Vector::Zero(x.cols())}, noise(k, x.cols(), 1), noise(k, 1, 2)};
  Matrix expected = times(x.rowwise() - map.centre().high.transpose(), map.weights().transpose());
  expected.rowwise() += map.bias().transpose();
  for (const DataView& view : views) {
    ByRows<T> by_rows(x.rows(), k);
    ByCols<T> by_cols(x.rows(), k);
    map.apply(view, by_rows);
    map.apply(view, by_cols);
    const double tolerance = view.is_float32() ? 1e-5 : 1e-13;
    CHECK_AT_MOST(difference(by_rows.template cast<double>(), expected), tolerance);
    CHECK_AT_MOST(difference(by_cols.template cast<double>(), expected), tolerance);
  }
}

TEST(maps_at_awkward_sizes) {
  for_each_storage<double>(check_maps<double>);
  for_each_storage<float>(check_maps<float>);
}

TEST(long_sparse_columns_are_mapped_tile_by_tile) {
  const Matrix x = mostly_zero(5003, 9);
  const Eigen::SparseMatrix<double> csc = x.sparseView();
  const Eigen::SparseMatrix<float> floats = csc.cast<float>();
  check_maps<double>({csc}, x);
  check_maps<float>({floats}, x);
}

TEST(least_squares_at_awkward_sizes) {
  for (const auto [rows, cols] : awkward_shapes()) {
    set_case(text(rows, " x ", cols));
    const Matrix x = factors(rows, cols), y = noise(rows, 2, 5), deviations = centred(x);
    const Matrix residuals = y - fit_least_squares(x, y).predict(x);
    const Matrix slopes = times(residuals.transpose(), deviations);
    CHECK_AT_MOST(slopes.norm(), 1e-10 * deviations.norm() * y.norm());
  }
}

TEST(wide_rows_are_mapped_slab_by_slab) {
  for (const Index p : {16, 33, 255, 256, 257, 530, 1100}) {
    for (const Index k : {1, 2, 5}) {
      set_case(text(p, " columns, ", k, " components"));
      const Matrix x = factors(21, p);
      const Pca pca = fit_pca(ByCols<double>(x), keeping(k));
      const Matrix scores = times(centred(x), pca.components.transpose());
      CHECK_AT_MOST(difference(pca.transform(x), scores), 1e-13);
      CHECK_AT_MOST(difference(pca.transform(ByCols<double>(x)), scores), 1e-13);
      ByRows<float> single(21, k);
      pca.encoder().apply(ByRows<float>(x.cast<float>()), single);
      CHECK_AT_MOST(difference(single.cast<double>(), scores), 1e-5);

      const Matrix distances = pca.distances(x);
      const Matrix rest = centred(x) - times(scores, pca.components);
      CHECK_AT_MOST(std::abs(distances.col(0).sum() - double(20 * k)), 1e-6);
      CHECK_AT_MOST(difference(distances.col(1), rest.rowwise().squaredNorm()), 1e-12);
    }
  }
}

TEST(doubles_are_centred_before_they_are_narrowed) {
  const Options options;
  Threads threads(options);
  for (const Index n : {1, 7, 9, 33, 263}) {
    for (const Index p : {1, 5, 16, 21, 259}) {
      set_case(text(n, " x ", p));
      const Matrix x = factors(n, p), by_rows = x.array() + 0x1p20;
      const ByCols<double> by_cols = by_rows;
      for (const DataView& view : {DataView(by_rows), DataView(by_cols)}) {
        const WeightedData data(view, {}, threads);
        const Standardisation shifted{Array::Constant(p, 0x1p20), Array::Zero(p), Array::Ones(p)};
        const auto scatter = [&](bool transposed) {
          return standardise(data, shifted, transposed)->scatter(Precision::single).matrix;
        };
        CHECK_AT_MOST(difference(scatter(false), times(x.transpose(), x)), 1e-5);
        CHECK_AT_MOST(difference(scatter(true), times(x, x.transpose())), 1e-5);
      }
    }
  }
}

}  // namespace
}  // namespace pcakit::tests
