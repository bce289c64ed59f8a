// Every way to hand data over gives the answer of the same numbers in a plain matrix.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "reference.hpp"

namespace pcakit::tests {
namespace {

void check_view(const DataView& view, const Matrix& same) {
  const double tolerance = view.is_float32() ? 1e-5 : 1e-13;
  CHECK_AT_MOST(difference(covariance(view), plain_covariance(same)), tolerance);
  const Vector origin = Vector::Zero(same.cols());
  const AffineMap identity{{origin, origin}, Matrix::Identity(same.cols(), same.cols()), origin};
  CHECK_AT_MOST(difference(identity(view), same), 1e-15);
}

/// Small whole numbers, which every type holds.
Matrix digits(Index rows, Index cols) { return (4 * noise(rows, cols).array() + 8).round(); }

template <class T>
void check_type() {
  set_case(text("type ", int(dtype_of<T>())));
  const Matrix x = digits(37, 19).array() - (std::is_signed_v<T> ? 8 : 0);
  const std::vector<T> values(x.data(), x.data() + x.size());
  check_view({values.data(), 37, 19}, x);
  constexpr Index size = sizeof(T);
  check_view(DenseBlock{values.data(), dtype_of<T>(), 19, 37, size, 19 * size}, x.transpose());
}

template <class... T>
void check_types() {
  (check_type<T>(), ...);
}

TEST(views_of_every_number_type) {
  check_types<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t, std::uint32_t, std::int32_t,
              std::uint64_t, std::int64_t, float, double, long double>();
}

TEST(views_of_eigen_matrices_blocks_and_maps) {
  const Matrix x = factors(41, 13);
  const ByCols<double> by_cols = x;
  const Eigen::ArrayXXf array = x.cast<float>();
  check_view(x, x);
  check_view(by_cols, x);
  check_view(array, x);
  check_view(x.transpose(), x.transpose());
  check_view(x.block(3, 2, 30, 9), x.block(3, 2, 30, 9));
  check_view(by_cols.block(3, 2, 30, 9), x.block(3, 2, 30, 9));
  check_view(x.col(4), x.col(4));
  check_view(by_cols.row(4).transpose(), x.row(4).transpose());
  using Steps = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  const Eigen::Map<const Matrix, 0, Steps> every_other(x.data(), 20, 6, Steps(26, 2));
  check_view(every_other, every_other);
}

template <class T>
void check_gaps(Index rows, Index cols, Index step, Index gap) {
  set_case(text(rows, " x ", cols, " of ", sizeof(T), " bytes, step ", step, ", gap ", gap));
  const Matrix x = digits(rows, cols);
  const Index stride = step * cols + gap, size = sizeof(T);
  std::vector<T> values((rows - 1) * stride + (cols - 1) * step + 1,
                        std::numeric_limits<T>::quiet_NaN());
  for (Index i = 0; i < x.size(); ++i) values[i / cols * stride + i % cols * step] = T(x(i));
  check_view(DenseBlock{values.data(), dtype_of<T>(), rows, cols, stride * size, step * size}, x);
  check_view(DenseBlock{values.data(), dtype_of<T>(), cols, rows, step * size, stride * size},
             x.transpose());
}

TEST(what_lies_between_the_numbers_of_a_view_does_not_count) {
  for (const Index cols : {2, 3, 7, 9, 35}) {
    for (const auto& [step, gap] : {std::pair{1, 0}, {1, 1}, {1, 40}, {3, 0}}) {
      check_gaps<double>(131, cols, step, gap);
      check_gaps<float>(259, cols, step, gap);
      check_gaps<std::uint8_t>(259, cols, step, gap);
    }
  }
}

TEST(rows_may_have_unreadable_pages_between_them) {
  const Index page = sysconf(_SC_PAGESIZE), rows = 5, cols = 3;
  const Matrix x = digits(rows, cols);
  char* memory = static_cast<char*>(
      mmap(nullptr, 2 * rows * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  char* first = memory + page - 8 * cols;
  for (Index i = 0; i < rows; ++i) {
    CHECK(mprotect(memory + 2 * i * page, page, PROT_READ | PROT_WRITE) == 0);
    std::memcpy(first + 2 * i * page, &x(i, 0), 8 * cols);
  }
  check_view(DenseBlock{first, DType::f64, rows, cols, 2 * page, 8}, x);
  munmap(memory, 2 * rows * page);
}

TEST(views_with_negative_and_zero_strides) {
  const Matrix x = factors(41, 13);
  check_view(DenseBlock{&x(40, 12), DType::f64, 41, 13, -13 * 8, -8}, x.reverse());
  check_view(DenseBlock{x.data(), DType::f64, 41, 3, 13 * 8, 0}, x.col(0).replicate(1, 3));
}

TEST(views_of_unaligned_and_swapped_bytes) {
  const Matrix x = factors(41, 13);
  std::vector<char> bytes(1 + 8 * x.size());
  std::memcpy(&bytes[1], x.data(), 8 * x.size());
  DenseBlock block{&bytes[1], DType::f64, 41, 13, 13 * 8, 8};
  check_view(block, x);
  for (auto at = bytes.begin() + 1; at != bytes.end(); at += 8) std::reverse(at, at + 8);
  block.byte_swapped = true;
  check_view(block, x);
}

TEST(views_of_chunks_beside_columns_of_another_type) {
  const Matrix x = factors(300, 12);
  const ByCols<float> right = x.rightCols(5).cast<float>();
  const auto chunk = [&](Index top, Index rows) {
    return DenseBlock{&x(top, 0), DType::f64, rows, 7, 12 * 8, 8};
  };
  DataView view({chunk(0, 1), chunk(1, 0), chunk(1, 270), chunk(271, 29)});
  check_view(view.append(right), x);
}

TEST(views_of_eigen_sparse_matrices) {
  const Matrix x = mostly_zero(90, 21);
  Eigen::SparseMatrix<double> csc = x.sparseView();
  const Eigen::SparseMatrix<float, Eigen::RowMajor, std::int64_t> csr = csc.cast<float>();
  check_view(csc, x);
  check_view(csr, x);
  check_view(csc.middleCols(3, 9), x.middleCols(3, 9));
  csc.reserve(Eigen::VectorXi::Constant(21, 3));
  CHECK(!csc.isCompressed());
  check_view(csc, x);
}

TEST(views_of_eigen_sparse_vectors) {
  const Matrix dense = mostly_zero(40, 1);
  const Eigen::SparseVector<double> column = dense.col(0).sparseView();
  const Eigen::SparseVector<double, Eigen::RowMajor> row = column.transpose();
  CHECK_AT_MOST(difference(covariance(column), plain_covariance(dense)), 1e-14);
  const Pca pca = fit_pca(factors(50, 40), keeping(2));
  CHECK_AT_MOST(difference(pca.transform(row), pca.transform(dense.transpose())), 1e-13);
  CHECK(covariance(Eigen::SparseVector<double>(9)).isZero(0));
}

TEST(sparse_duplicates_add_up_in_any_order) {
  const double values[] = {1, 2, 4, 8, 16};
  const int indices[] = {2, 0, 2, 1, 0}, starts[] = {0, 3, 3, 5};
  check_view(SparseBlock{values, DType::f64, indices, starts, DType::i32, 3, 3, 5, true},
             Matrix{{2, 0, 5}, {0, 0, 0}, {16, 8, 0}});
}

TEST(every_way_to_spread_four_entries_over_sparse_rows) {
  const double values[] = {1, 2, 4, 8};
  for (int choice = 0; choice < 81 * 25; ++choice) {
    const int indices[] = {choice % 3, choice / 3 % 3, choice / 9 % 3, choice / 27 % 3};
    const int starts[] = {0, choice / 81 % 5, choice / 405, 4};
    if (starts[1] > starts[2]) continue;
    set_case(text("choice ", choice));
    Matrix x = Matrix::Zero(3, 3);
    for (int e = 0; e < 4; ++e) x((e >= starts[1]) + (e >= starts[2]), indices[e]) += values[e];
    check_view(SparseBlock{values, DType::f64, indices, starts, DType::i32, 3, 3, 4, true}, x);
  }
}

TEST(inconsistent_sparse_indices_are_refused) {
  using Ints = std::vector<int>;
  const auto fit = [](Ints indices, Ints starts, Ints counts = {}) {
    const double values[] = {1, 2, 3};
    fit_pca(SparseBlock{values, DType::f64, indices.data(), starts.data(), DType::i32, 2, 2, 3,
                        true, counts.empty() ? nullptr : counts.data()});
  };
  fit({0, 1, 1}, {0, 2, 3}, {2, 1});
  CHECK_THROWS(InvalidInput, fit({0, 2, 1}, {0, 2, 3}));
  CHECK_THROWS(InvalidInput, fit({0, -1, 1}, {0, 2, 3}));
  CHECK_THROWS(InvalidInput, fit({0, 1, 1}, {-1, 2, 3}));
  CHECK_THROWS(InvalidInput, fit({0, 1, 1}, {0, 2, 1}));
  CHECK_THROWS(InvalidInput, fit({0, 1, 1}, {0, 2, 4}));
  CHECK_THROWS(InvalidInput, fit({0, 1, 1}, {0, 2, 3}, {2, 2}));
  CHECK_THROWS(InvalidInput, fit({0, 1, 1}, {0, 2, 3}, {-1, 1}));
}

TEST(views_of_impossible_shapes_are_refused) {
  const Matrix x = noise(4, 3);
  CHECK_THROWS(InvalidInput, DataView(x.data(), -1, 3));
  CHECK_THROWS(InvalidInput, DataView(x).append(x.topRows(3)));
}

}  // namespace
}  // namespace pcakit::tests
