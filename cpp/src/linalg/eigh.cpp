#include "linalg/eigh.hpp"

#include "linalg/divide_and_conquer.hpp"

#ifdef PCAKIT_LINKED_LAPACK
extern "C" std::remove_pointer_t<decltype(pcakit::Lapack::dsyevd)> dsyevd_;
#endif

namespace pcakit {
namespace {

/// Past this size, LAPACK's workspace overflows a 32-bit integer.
constexpr Index kLargestForLapack = 32000;

Lapack find_lapack(const Options& options) {
  if (options.lapack) return options.lapack();
#ifdef PCAKIT_LINKED_LAPACK
  return Lapack{dsyevd_};
#else
  return Lapack{nullptr};
#endif
}

}  // namespace

Eigenpairs lapack_eigh(ColMatrix matrix, Index count, const Lapack& lapack) {
  const int n = int(matrix.rows()), work_size = 1 + 6 * n + 2 * n * n, index_size = 3 + 5 * n;
  Array values(n), work(work_size);
  std::vector<int> indices(index_size);
  int info = 0;
  lapack.dsyevd(count > 0 ? "V" : "N", "L", &n, matrix.data(), &n, values.data(), work.data(),
                &work_size, indices.data(), &index_size, &info);
  if (info != 0) throw NotConverged(text("LAPACK's dsyevd failed with code ", info));
  return {values.reverse(), matrix.rightCols(count).rowwise().reverse()};
}

Eigenproblem::Eigenproblem(const ColMatrix& matrix, Threads& threads)
    : matrix_(matrix), threads_(threads) {
  const Index n = matrix.rows();
  if (n >= kSmallestForLapack && n <= kLargestForLapack)
    lapack_ = find_lapack(threads.monitor.options());
  if (n == 0 || lapack_.dsyevd) return;
  const double largest = matrix.cwiseAbs().maxCoeff();
  scale_ = largest > 0 ? unit_for(largest) : 1;
  reduced_.emplace(matrix, scale_, threads);
}

Eigenpairs Eigenproblem::solve(Index count, bool float_vectors) const {
  if (lapack_.dsyevd) return lapack_eigh(matrix_, count, lapack_);
  if (!reduced_) return {};
  const Tridiagonal& t = *reduced_;
  Eigenpairs pairs =
      tridiagonal_eigenpairs(t.diagonal, t.subdiagonal, count, float_vectors, threads_);
  float_vectors&& suit_floats(pairs.values, count) ? t.back_transform<float>(pairs.vectors)
                                                   : t.back_transform<double>(pairs.vectors);
  pairs.values /= scale_;
  return pairs;
}

NonzeroEigenproblem::NonzeroEigenproblem(const ColMatrix& matrix, Threads& threads)
    : size_(matrix.cols()) {
  for (Index j = 0; j < size_; ++j) {
    if (matrix(j, j) > 0) active_.push_back(j);
  }
  if (!is_whole()) compact_ = matrix(active_, active_);
  problem_.emplace(is_whole() ? matrix : compact_, threads);
}

Eigenpairs NonzeroEigenproblem::solve(Index count, bool float_vectors) const {
  Eigenpairs pairs = problem_->solve(std::min(count, Index(active_.size())), float_vectors);
  if (is_whole()) return pairs;
  ColMatrix vectors = ColMatrix::Zero(size_, pairs.size());
  for (Index j = 0; j < pairs.size(); ++j) vectors.col(j)(active_) = pairs.vectors.col(j);
  return {std::move(pairs.values), std::move(vectors)};
}

double eigh_cost(Index size, Index count) {
  const double n = double(size), k = double(count);
  return n * n * (kReductionCost * n + kVectorCost * k + kTridiagonalCost);
}

}  // namespace pcakit
