#include "algebra/eigh.hpp"

#include "algebra/bisection.hpp"
#include "algebra/divide_and_conquer.hpp"
#include "algebra/tridiagonal.hpp"

#ifdef PCAKIT_LINKED_LAPACK
extern "C" std::remove_pointer_t<decltype(pcakit::Lapack::dsyevd)> dsyevd_;
#endif

namespace pcakit {
namespace {

// Once the matrix outgrows the caches, LAPACK's blocked reduction moves less memory than ours.
// Past the upper size, its workspace overflows a 32-bit integer.
constexpr Index kSmallestForLapack = 3000, kLargestForLapack = 32000;

Lapack find_lapack(const Options& options) {
  if (options.lapack) return options.lapack();
#ifdef PCAKIT_LINKED_LAPACK
  return Lapack{dsyevd_};
#else
  return Lapack{nullptr};
#endif
}

}  // namespace

Eigenpairs lapack_eigh(Dense matrix, Index count, const Lapack& lapack) {
  const int n = int(matrix.rows()), work_size = 1 + 6 * n + 2 * n * n, index_size = 3 + 5 * n;
  Array values(n), work(work_size);
  std::vector<int> indices(index_size);
  int info = 0;
  lapack.dsyevd(count > 0 ? "V" : "N", "L", &n, matrix.data(), &n, values.data(), work.data(),
                &work_size, indices.data(), &index_size, &info);
  if (info != 0) throw NotConverged(text("LAPACK's dsyevd failed with code ", info));
  return {values.reverse(), matrix.rightCols(count).rowwise().reverse()};
}

Eigenpairs eigh(const Dense& matrix, Index count, Team& team, Values values) {
  const Index n = matrix.rows();
  if (n == 0) return {};
  if (n >= kSmallestForLapack && n <= kLargestForLapack) {
    const Lapack lapack = find_lapack(team.options());
    if (lapack.dsyevd) return lapack_eigh(matrix, count, lapack);
  }
  const double largest = matrix.cwiseAbs().maxCoeff(), scale = largest > 0 ? unit_for(largest) : 1;
  const Tridiagonal t(matrix, scale, team);
  std::optional<Eigenpairs> pairs;
  if (values == Values::wanted && few_of_many(n, count)) {
    pairs = leading_by_bisection(t.diagonal, t.subdiagonal, count);
  }
  if (!pairs) pairs = tridiagonal_eigenpairs(t.diagonal, t.subdiagonal, count, team);
  t.back_transform(pairs->vectors);
  pairs->values /= scale;
  return std::move(*pairs);
}

bool few_of_many(Index size, Index count) {
  return size > 16 && count > 0 && count <= std::min<Index>(size / 2, 160);
}

double eigh_cost(Index size, Index count) {
  const double n = double(size), k = double(count);
  return n * n * (1.6 * n + 2.2 * k) +
         (few_of_many(size, count) ? n * (150 * n + 800 * k + 5000) : 700 * n * n);
}

}  // namespace pcakit
