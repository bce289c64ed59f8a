// The leading eigenpairs of AᵀA by the cheapest route that keeps the accuracy promise.
#pragma once

#include <optional>

#include "algebra/eigh.hpp"
#include "passes/survey.hpp"
#include "solvers/route.hpp"

namespace pcakit {

struct Decomposition {
  /// At least the values asked for keep the promise. Only those above zero have a vector.
  Eigenpairs pairs;
  bool transposed = false;  ///< The vectors are those of A·Aᵀ.
  double rest_sum = 0;      ///< Σ λ over the eigenvalues that `pairs` leaves out.
  double rest_squares = 0;  ///< Σ λ², likewise; may be an estimate.
  double residual = 0;      ///< Estimate of the largest ‖Cv − λv‖.
  /// Whether some eigenvalues that were asked for may be lost in the rounding of longer columns.
  bool may_hide_short_columns = false;

  /// How many axes have enough digits in the longest columns to score a row.
  Index resolved() const {
    return pairs.values.size() > 0 ? (pairs.values > 1e-20 * pairs.values[0]).count() : 0;
  }

  /// Some pairs of a matrix with this trace and this sum of squares.
  static Decomposition of(Eigenpairs pairs, bool transposed, double trace, double squares,
                          double residual) {
    trace -= pairs.values.sum(), squares -= pairs.values.square().sum();
    return {std::move(pairs), transposed, trace, squares, residual};
  }
};

/// A is the centred sample with each column scaled to length 1 if `scale`, else all by one factor.
class Spectrum {
 public:
  struct Request {
    Index count;  ///< How many eigenpairs are expected to be wanted.
    bool scale;
    Solver solver;
    Promise promise;
    std::uint64_t seed;
    Array factors{};  ///< If not empty, each column of A is also multiplied by its factor.
  };

  /// Makes the first pass.
  Spectrum(const Sample& sample, const Request& request);

  /// May be called again with a larger count; the matrix, once formed, is reused.
  Decomposition leading(Index count);

  /// Whether graded() is within reach: it works on a dense matrix, a column at a time.
  bool can_grade() const { return double(routes_.side()) * double(sample_.cols()) <= 0x1p26; }
  /// Every eigenpair, however far apart the columns' units are.
  Decomposition graded();

  /// The first `count` eigenvectors of AᵀA, or as many as belong to values above zero.
  Dense axes(const Decomposition& decomposition, Index count) const;

  /// Whether the first pass rounded float32 data as it summed it.
  bool is_rough() const {
    return survey_.precision == Precision::single && request_.promise.float32;
  }
  /// Makes the first pass again, in doubles. Everything that was returned before is then void.
  void start_again();

  /// The moments' root and resolution, in the units of A.
  struct Root {
    Dense root;
    Array resolution;
  };
  /// Nothing unless the shape and the solver are those for which a fit keeps its moments.
  std::optional<Root> kept_root(const Decomposition& decomposition);

  const Survey& survey() const { return survey_; }
  /// What column j of the centred data was multiplied by.
  const Array& scale() const { return scale_; }
  /// The diagonal of AᵀA.
  const Array& diagonal() const { return diagonal_; }
  /// The most eigenvalues that can be above zero.
  Index max_rank() const { return max_rank_; }
  /// The solvers that have run, joined by " -> ".
  const std::string& history() const { return history_; }
  /// A or its transpose.
  const Operand& operand(bool transposed) const;

 private:
  void scale_columns();
  /// The triangular factor of A, which is as accurate as each column's own length allows.
  const Dense& factor();
  bool hides_short_columns(const Decomposition& decomposition, Index count) const;
  double measure_remainder(const Eigenpairs& pairs, bool transposed);
  std::optional<Decomposition> iterate_on_data(Index count);
  /// Of a sketch. `values` applies if it is solved densely.
  Eigenpairs leading_pairs(const Dense& matrix, Index count, Values values);
  std::optional<Decomposition> solve_coarse(Index count);
  std::optional<Decomposition> solve_by_sketch(Index count);
  std::optional<Decomposition> iterate_on_matrix(Index count);
  std::optional<Decomposition> solve_leading(Index count);
  /// Whether the first `count` pairs of the matrix do, if it has these rounding errors.
  bool keeps_promise(const Eigenpairs& pairs, const Array& errors, Index count) const;
  /// Some leading pairs of the matrix, if they and what they leave of it keep the promise.
  std::optional<Decomposition> checked(Eigenpairs pairs, double residual) const;
  Decomposition solve_densely(Index count);
  void form_matrix(Precision precision);
  const NonzeroEigenproblem& eigenproblem();
  void note(const char* solver);

  const Sample& sample_;
  const Request request_;
  const Routes routes_;
  Survey survey_;
  Array scale_, diagonal_;
  Index max_rank_;
  Precision precision_;
  Random random_;
  std::string history_;
  bool asked_before_ = false;  // if so, more requests may follow, and all values are worth having
  mutable std::unique_ptr<Operand> operands_[2];
  std::optional<Scatter> matrix_;
  std::optional<Dense> factor_;
  std::optional<NonzeroEigenproblem> eigenproblem_;  // of matrix_
  std::optional<Eigenpairs> dense_;                  // its solution, with all values
};

}  // namespace pcakit
