#include "algebra/eigh.hpp"

#include "algebra/bisection.hpp"
#include "algebra/divide_and_conquer.hpp"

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

Eigenproblem::Eigenproblem(const Dense& matrix, Team& team) : matrix_(matrix), team_(team) {
  const Index n = matrix.rows();
  if (n >= kSmallestForLapack && n <= kLargestForLapack) lapack_ = find_lapack(team.options());
  if (n == 0 || lapack_.dsyevd) return;
  const double largest = matrix.cwiseAbs().maxCoeff();
  scale_ = largest > 0 ? unit_for(largest) : 1;
  reduced_.emplace(matrix, scale_, team);
}

Eigenpairs Eigenproblem::solve(Index count, Values values) const {
  if (lapack_.dsyevd) return lapack_eigh(matrix_, count, lapack_);
  if (!reduced_) return {};
  const Tridiagonal& t = *reduced_;
  std::optional<Eigenpairs> pairs;
  if (values == Values::wanted && few_of_many(matrix_.rows(), count)) {
    pairs = leading_by_bisection(t.diagonal, t.subdiagonal, count);
  }
  if (!pairs) pairs = tridiagonal_eigenpairs(t.diagonal, t.subdiagonal, count, team_);
  t.back_transform(pairs->vectors);
  pairs->values /= scale_;
  return std::move(*pairs);
}

NonzeroEigenproblem::NonzeroEigenproblem(const Dense& matrix, Team& team) : size_(matrix.cols()) {
  for (Index j = 0; j < size_; ++j) {
    if (matrix(j, j) > 0) active_.push_back(j);
  }
  if (!is_whole()) compact_ = matrix(active_, active_);
  problem_.emplace(is_whole() ? matrix : compact_, team);
}

Eigenpairs NonzeroEigenproblem::solve(Index count, Values values) const {
  Eigenpairs pairs = problem_->solve(std::min(count, Index(active_.size())), values);
  if (is_whole()) return pairs;
  Dense vectors = Dense::Zero(size_, pairs.size());
  for (Index j = 0; j < pairs.size(); ++j) vectors.col(j)(active_) = pairs.vectors.col(j);
  return {std::move(pairs.values), std::move(vectors)};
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
