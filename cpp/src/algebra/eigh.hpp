// The dense symmetric eigensolver: the one place that chooses among its implementations.
#pragma once

#include "algebra/eigenpairs.hpp"
#include "algebra/tridiagonal.hpp"

namespace pcakit {

/// The eigenvalues that a caller needs. It may get more.
enum class Values { all, wanted };

/// A symmetric matrix, reduced once for any number of requests. The matrix must outlive it.
class Eigenproblem {
 public:
  Eigenproblem(const Dense& matrix, Team& team);

  /// The values, and the vectors of the `count` largest.
  Eigenpairs solve(Index count, Values values = Values::all) const;

 private:
  const Dense& matrix_;
  Team& team_;
  Lapack lapack_{nullptr};
  double scale_ = 1;
  std::optional<Tridiagonal> reduced_;
};

inline Eigenpairs eigh(const Dense& matrix, Index count, Team& team, Values values = Values::all) {
  return Eigenproblem(matrix, team).solve(count, values);
}

/// The same for a scatter matrix, without the rows and columns that are zero.
class NonzeroEigenproblem {
 public:
  NonzeroEigenproblem(const Dense& matrix, Team& team);
  NonzeroEigenproblem(const NonzeroEigenproblem&) = delete;

  Eigenpairs solve(Index count, Values values = Values::all) const;

 private:
  bool is_whole() const { return Index(active_.size()) == size_; }

  Index size_;
  std::vector<Index> active_;
  Dense compact_;
  std::optional<Eigenproblem> problem_;
};

/// Whether finding only the values wanted saves time.
bool few_of_many(Index size, Index count);

/// The same by LAPACK, which eigh() prefers for a large matrix.
Eigenpairs lapack_eigh(Dense matrix, Index count, const Lapack& lapack);

/// The time of eigh() for the values wanted, in multiply-adds of the kernel.
double eigh_cost(Index size, Index count);

}  // namespace pcakit
