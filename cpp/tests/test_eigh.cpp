// One suite for our dense eigensolver and, when it is linked, LAPACK's.
#include "linalg/eigh.hpp"
#include "reference.hpp"

#ifdef PCAKIT_LINKED_LAPACK
extern "C" std::remove_pointer_t<decltype(pcakit::Lapack::dsyevd)> dsyevd_;
#endif

namespace pcakit::tests {
namespace {

/// `norm` is the largest magnitude of any eigenvalue.
void check_pairs(const Matrix& a, const Eigenpairs& pairs, Index count, double norm) {
  const Index n = a.rows();
  CHECK(pairs.values.size() >= count && pairs.size() == count);
  CHECK(std::is_sorted(pairs.values.begin(), pairs.values.end(), std::greater<>()));
  // What a backward-stable method owes.
  const double tolerance = 4 * double(n + 4) * kEpsilon;
  const Matrix rows = pairs.vectors.transpose(), images = times(rows, a);
  CHECK_AT_MOST(orthonormality_error(rows), tolerance);
  for (Index i = 0; i < count; ++i) {
    const Matrix residual = images.row(i) - pairs.values[i] * rows.row(i);
    CHECK_AT_MOST(residual.cwiseAbs().maxCoeff(), tolerance * norm);
  }
}

void check_solvers(const Matrix& a) {
  const Index n = a.rows();
  Options options;
  options.threads = 3;
  Threads threads(options);
  // All of the pairs fix the spectrum, to which the partial solutions are then held.
  const Eigenpairs whole = eigh(a, n, threads);
  const double tolerance = 4 * double(n + 4) * kEpsilon, norm = whole.values.abs().maxCoeff();
  check_pairs(a, whole, n, norm);
  CHECK_AT_MOST(std::abs(whole.values.sum() - a.trace()), double(n) * tolerance * norm);
  const auto check_part = [&](const Eigenpairs& part, Index count) {
    check_pairs(a, part, count, norm);
    CHECK_AT_MOST(difference(part.values, whole.values), tolerance);
  };
  for (const Index count : {Index(0), Index(1), std::min<Index>(n, 5), (n + 1) / 2}) {
    check_part(eigh(a, count, threads), count);
  }
#ifdef PCAKIT_LINKED_LAPACK
  for (const Index count : {Index(0), n / 2, n})
    check_part(lapack_eigh(a, count, {dsyevd_}), count);
#endif
}

/// The sizes straddle the leaves of 16 rows and the blocks of 32 reflectors.
void check_family(const std::function<Matrix(Index)>& make) {
  for (const Index n : {1, 2, 3, 7, 15, 16, 17, 31, 32, 33, 34, 63, 64, 65, 66, 129}) {
    set_case(text("size ", n));
    check_solvers(make(n));
  }
}

using Sequence = std::function<double(Index)>;

Matrix tridiagonal(Index n, const Sequence& diagonal, const Sequence& link) {
  Matrix a = Matrix::Zero(n, n);
  for (Index i = 0; i < n; ++i) a(i, i) = diagonal(i);
  for (Index i = 1; i < n; ++i) a(i, i - 1) = a(i - 1, i) = link(i);
  return a;
}

Matrix symmetrised(const Matrix& a) { return (a + a.transpose()) / 2; }

/// A full matrix with these eigenvalues.
Matrix with_spectrum(Index n, const Sequence& value) {
  Matrix a = tridiagonal(n, value, [](Index) { return 0; });
  for (int seed = 0; seed < 4; ++seed) {
    const Matrix v = noise(n, 1, seed).normalized();
    a -= 2 * times(v, times(v.transpose(), a));
    a -= 2 * times(times(a, v), v.transpose());
  }
  return symmetrised(a);
}

/// Copies of Wilkinson's matrix of 21 rows, joined by `glue`.
Matrix glued(Index n, double glue) {
  return tridiagonal(
      n, [](Index i) { return std::abs(i % 21 - 10); }, [=](Index i) { return i % 21 ? 1 : glue; });
}

TEST(eigh_of_random_matrices) {
  check_family([](Index n) { return symmetrised(noise(n, n)); });
}

TEST(eigh_of_tied_eigenvalues) {
  check_family([](Index n) { return Matrix::Zero(n, n); });
  check_family([](Index n) { return Matrix::Identity(n, n); });
  check_family([](Index n) { return Matrix::Ones(n, n); });
  check_family([](Index n) { return with_spectrum(n, [](Index i) { return i % 3 - 1; }); });
}

TEST(eigh_of_clustered_eigenvalues) {
  for (const double gap : {1e-8, 1e-15}) {
    check_family([=](Index n) {
      return with_spectrum(n, [=](Index i) { return double(1 + i % 2) + gap * double(i); });
    });
  }
}

TEST(eigh_of_graded_matrices) {
  check_family([](Index n) { return with_spectrum(n, [](Index i) { return std::pow(0.3, i); }); });
  for (const bool rising : {false, true}) {
    check_family([=](Index n) {
      ColMatrix a = symmetrised(noise(n, n));
      const Array grades = Array::LinSpaced(n, 0, -230).exp();
      scale_both_sides(a, rising ? Array(grades.reverse()) : grades);
      return symmetrised(a);
    });
  }
}

TEST(eigh_of_wilkinson_matrices) {
  check_family([](Index n) {
    return tridiagonal(n, [=](Index i) { return std::abs(i - n / 2); }, [](Index) { return 1; });
  });
}

TEST(eigh_of_glued_matrices) {
  for (const double glue : {1e-4, 1e-8, 1e-14, 0.0}) {
    check_family([=](Index n) { return glued(n, glue); });
  }
}

TEST(eigh_at_extreme_scales) {
  for (const double scale : {1e-290, 1e290}) check_solvers(scale * symmetrised(noise(40, 40)));
}

TEST(eigh_where_threads_share_the_merges) {
  check_solvers(symmetrised(noise(257, 257)));
  check_solvers(glued(515, 1e-8));
}

TEST(a_large_problem_goes_to_the_callers_lapack) {
  Options options;
  options.lapack = [] {
    return Lapack{[](const char*, const char*, const int*, double*, const int*, double*, double*,
                     const int*, int*, const int*, int* info) { *info = 1; }};
  };
  Threads threads(options);
  CHECK(eigh(ColMatrix::Identity(50, 50), 1, threads).values[0] == 1);
  CHECK_THROWS(NotConverged, eigh(ColMatrix::Zero(3000, 3000), 1, threads));
}

}  // namespace
}  // namespace pcakit::tests
