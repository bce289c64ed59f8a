// The data of one decomposition, and the matrices that its routes share.
#pragma once

#include "linalg/eigh.hpp"
#include "matrix/first_pass.hpp"
#include "pca/plan.hpp"

namespace pcakit {

/// AᵀA in the forms that routes work on. Each is made when it is first asked for, and then kept.
class Covariance {
 public:
  /// Makes the first pass, for `plan` or else for make_plan()'s. The data must outlive this.
  Covariance(const WeightedData& data, Scaling scaling, const Request& request,
             std::optional<Plan> plan = {});

  const WeightedData& data() const { return data_; }
  Threads& threads() const { return data_.threads(); }
  const Shape& shape() const { return shape_; }
  const Promise& promise() const { return request_.promise; }
  Request request(Index count) const { return {count, request_.solver, promise(), request_.seed}; }
  Costs costs(Index count) const { return {shape_, request(count), precision_}; }
  bool keeps_moments() const { return shape_.keeps_moments(request_.solver); }
  Random& random() { return random_; }

  Precision precision() const { return precision_; }
  /// Starts again in doubles. Whatever was returned before is void.
  void use_doubles();

  const FirstPass& first_pass() const { return *first_pass_; }
  const Array& scale() const { return scale_; }  ///< A = (X − mean)·diag(scale)
  double unit() const { return unit_; }          ///< The power of two in it, beyond the Scaling.
  const Array& diagonal() const { return diagonal_; }  ///< Of AᵀA.
  Index max_rank() const { return max_rank_; }  ///< As the rows and constant columns limit it.

  /// A or its transpose.
  const StandardisedMatrix& standardised(bool transposed = false) const;
  /// AᵀA from entries rounded to 16 bits, if the plan began with that route.
  const std::optional<Scatter>& sketch() const { return sketch_; }
  /// The smaller of AᵀA and A·Aᵀ.
  const Scatter& matrix();
  /// All of that matrix's eigenvalues, and at least `count` of its vectors. Those may have only the
  /// digits of floats if `float_vectors` allows it.
  const Eigenpairs& dense_pairs(Index count, bool float_vectors = false);
  /// The R of A = Q·R, for tall data. It switches to doubles.
  const ColMatrix& factor();
  bool has_matrix() const { return matrix_.has_value(); }
  bool has_dense_pairs() const { return dense_pairs_.has_value(); }
  bool has_factor() const { return factor_.has_value(); }

  /// Throws TooLarge unless Lanczos on the data has room for `count` pairs.
  void require_basis(Index count) const;

  /// Adds a solver's name to the history, which is only for Report::solver.
  void log(const std::string& solver);
  const std::string& history() const { return history_; }

 private:
  void make_first_pass(Precision precision, ScatterPrecision products);
  void require_matrix() const;

  const WeightedData& data_;
  const Shape shape_;
  const Scaling scaling_;
  const Request request_;
  Random random_;
  std::string history_, last_solver_;

  Precision precision_;
  std::optional<FirstPass> first_pass_;
  Array scale_, diagonal_;
  double unit_;
  Index max_rank_;

  mutable std::unique_ptr<StandardisedMatrix> standardised_[2];
  std::optional<Scatter> sketch_, matrix_;
  std::optional<NonzeroEigenproblem> eigenproblem_;
  std::optional<Eigenpairs> dense_pairs_;
  bool has_float_vectors_ = false;
  std::optional<ColMatrix> factor_;
};

}  // namespace pcakit
