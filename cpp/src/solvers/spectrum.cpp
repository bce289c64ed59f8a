#include "solvers/spectrum.hpp"

#include "algebra/eigh.hpp"
#include "algebra/products.hpp"
#include "data/rounding.hpp"
#include "solvers/factor.hpp"
#include "solvers/graded.hpp"
#include "solvers/guard.hpp"
#include "solvers/lanczos.hpp"
#include "solvers/orthonormal.hpp"
#include "solvers/power.hpp"
#include "solvers/sketch.hpp"

namespace pcakit {
namespace {

Survey first_pass(const Sample& sample, const Routes& routes, Index count) {
  const bool with_matrix = routes.starts_with_matrix(count);
  with_matrix ? routes.require_matrix() : routes.require_basis(count);
  const bool with_scatter = with_matrix && !routes.is_wide() && !routes.starts_with_sketch(count);
  const Products products = routes.starts_coarse(count) ? Products::coarse : Products::plain;
  const bool exact = exact_precision(sample) == Precision::single;
  return {sample, exact ? Precision::single : routes.precision(),
          with_scatter ? products : Products::none};
}

/// Sets the eigenvalues that cannot be told from zero to zero, and drops their vectors.
void drop_zeros(Eigenpairs& pairs, Index max_rank) {
  if (pairs.values.size() == 0) return;
  const Index rank = std::min(max_rank, (pairs.values > Promise::kZero * pairs.values[0]).count());
  pairs.values.tail(pairs.values.size() - rank).setZero();
  if (rank < pairs.size()) pairs.vectors.conservativeResize(Eigen::NoChange, rank);
}

}  // namespace

Spectrum::Spectrum(const Sample& sample, const Request& request)
    : sample_(sample),
      request_(request),
      routes_(sample, request.count, request.solver, request.promise),
      survey_(first_pass(sample, routes_, request.count)),
      precision_(survey_.precision == Precision::single ? routes_.precision() : Precision::full),
      random_(request.seed) {
  scale_columns();
}

void Spectrum::start_again() {
  const bool with_scatter = matrix_ && !routes_.is_wide();
  eigenproblem_.reset(), dense_.reset(), matrix_.reset(), factor_.reset();
  operands_[0].reset(), operands_[1].reset();
  precision_ = Precision::full;
  survey_ = Survey(sample_, precision_, with_scatter ? Products::plain : Products::none);
  scale_columns();
}

void Spectrum::scale_columns() {
  const Array& norms = survey_.norms;
  if (!all_finite(norms)) throw InvalidInput("the values are too large: their spread overflows");
  const double longest = norms.maxCoeff();
  scale_ = Array::Constant(norms.size(), longest > 0 ? unit_for(longest) : 1.0);
  if (request_.scale) scale_ = reciprocal(norms);
  if (request_.factors.size() > 0) scale_ *= request_.factors;
  if (!all_finite(scale_)) throw InvalidInput("the values are too small to be scaled");
  const Array rescale = (norms > 0).select(scale_ / survey_.centred.scale, 0.0);
  diagonal_ = survey_.squares * rescale * rescale;
  max_rank_ = std::min((diagonal_ > 0).count(), sample_.count() - sample_.needs_centring());
  if (survey_.scatter.matrix.size() > 0) {
    matrix_ = std::move(survey_.scatter);
    scale_both_sides(matrix_->matrix, rescale);
    if (matrix_->noise.size() > 0) matrix_->noise *= rescale.square();
    if (matrix_->lever.size() > 0) matrix_->lever *= rescale;
  }
}

const Operand& Spectrum::operand(bool transposed) const {
  auto& kept = operands_[transposed];
  if (!kept) kept = make_operand(sample_, survey_.scaled_by(scale_), transposed);
  return *kept;
}

void Spectrum::note(const char* solver) {
  const std::size_t last = history_.rfind(' ') + 1;  // 0 if there is no space
  if (history_.compare(last, std::string::npos, solver) == 0) return;
  history_.append(history_.empty() ? "" : " -> ").append(solver);
}

void Spectrum::form_matrix(Precision precision) {
  routes_.require_matrix();
  if (precision == Precision::full && is_rough() && matrix_ && !routes_.is_wide()) {
    return start_again();  // which takes no longer, and mends the means too
  }
  eigenproblem_.reset(), dense_.reset();
  matrix_ = operand(routes_.is_wide()).scatter(precision_ = precision);
}

const Dense& Spectrum::factor() {
  if (factor_) return *factor_;
  if (!matrix_ || precision_ == Precision::single || matrix_->noise.size() > 0) {
    form_matrix(Precision::full);
  }
  return factor_.emplace(triangular_factor(operand(false), matrix_->matrix));
}

bool Spectrum::hides_short_columns(const Decomposition& decomposition, Index count) const {
  // Columns within the second factor of each other lose nothing, and within the first only
  // eigenvalues that were set to zero.
  constexpr double kFarApart = 1e6, kApart = 1e3;
  const Eigenpairs& pairs = decomposition.pairs;
  const Array& values = pairs.values;
  if (values.size() == 0 || decomposition.resolved() >= count) return false;
  const double spread =
      std::sqrt(diagonal_.maxCoeff() / (diagonal_ > 0).select(diagonal_, kInfinity).minCoeff());
  if (spread > kFarApart) return true;
  for (Index i = (values > Promise::kZero * values[0]).count(); i < count; ++i) {
    if (decomposition.transposed || i >= pairs.size()) return spread > kApart;
    const double length = (pairs.vectors.col(i).array().square() * diagonal_).sum();
    if (values[i] > square(Rounding::kResolution) * length) return true;
  }
  return false;
}

const NonzeroEigenproblem& Spectrum::eigenproblem() {
  return eigenproblem_ ? *eigenproblem_ : eigenproblem_.emplace(matrix_->matrix, sample_.team());
}

Decomposition Spectrum::leading(Index count) {
  count = std::min(count, max_rank_);
  std::optional<Decomposition> result;
  if (count <= 0) {
    note("none");
    return {{Array(), Dense(sample_.cols(), 0)}, false, diagonal_.sum(), 0, 0};
  }
  if (matrix_ && matrix_->noise.size() > 0) {
    result = solve_coarse(count);
    if (!result) matrix_.reset();
  } else if (!matrix_ && !routes_.starts_with_matrix(count)) {
    result = iterate_on_data(count);
  } else if (history_.empty() && routes_.starts_with_sketch(count) &&
             count + kSpareVectors < max_rank_) {
    result = solve_by_sketch(count);
  }
  if (!result) {
    if (!matrix_) form_matrix(precision_);
    const bool iterate =
        request_.solver == Solver::power || routes_.iterates_on_matrix(matrix_->matrix, count);
    if (iterate && !dense_) result = iterate_on_matrix(count);
    if (!result && !std::exchange(asked_before_, true) && !dense_) result = solve_leading(count);
    if (!result) result = solve_densely(count);
  }
  result->may_hide_short_columns = hides_short_columns(*result, count);
  drop_zeros(result->pairs, max_rank_);
  return std::move(*result);
}

Decomposition Spectrum::graded() {
  note("jacobi");
  Eigenpairs pairs = graded_eigenpairs(routes_.is_wide() ? operand(false).to_dense() : factor(),
                                       max_rank_, sample_.team());
  const double residual = pairs.size() > 0 ? Rounding::kResolution * pairs.values[0] : 0;
  return {std::move(pairs), false, 0, 0, residual};
}

std::optional<Decomposition> Spectrum::iterate_on_data(Index count) {
  const bool transposed = routes_.iterates_transposed(count);
  const Operand& b = operand(transposed);
  SymmetricOperator c = routes_.data_operator(count, precision_);
  c.apply = [&](const DenseRef& v) { return b.normal(v, precision_, false).image; };
  routes_.require_basis(count);

  std::optional<LanczosResult> found;
  if (request_.solver == Solver::power) {
    note("power");
    const auto pairs = power_iteration(c, count, random_, b.team());
    const double error = pairs ? 1e-14 * pairs->values[0] : 0;
    if (pairs && error <= request_.promise.allowance(pairs->values[count - 1], pairs->values[0])) {
      found = {*pairs, false, error, probe_remainder(b, *pairs, random_).squares};
    }
  }
  if (!found) {
    note("lanczos");
    found = lanczos(c, count, request_.promise, routes_.data_budget(count), random_, b.team());
  }
  if (!found && !routes_.matrix_fits()) {
    throw NotConverged("Lanczos did not converge, and the dense solver does not fit in memory");
  }
  if (!found) return std::nullopt;
  if (found->too_coarse) {
    precision_ = Precision::full;
    return iterate_on_data(count);
  }

  const Eigenpairs& pairs = found->pairs;
  double rest = 0;
  if (pairs.size() == count && count < max_rank_) {
    // Sparse sums come in longer runs than dense ones.
    const double rounding = (routes_.precision() == Precision::single ? 1e-7 : 4 * kEpsilon) *
                            (sample_.view().sparse() ? 16 : 1);
    rest = remainder_is_known(diagonal_.sum(), pairs.values, rounding)
               ? diagonal_.sum() - pairs.values.sum()
               : measure_remainder(pairs, transposed);
  }
  return Decomposition{std::move(found->pairs), transposed, rest, found->rest_squares,
                       found->residual};
}

double Spectrum::measure_remainder(const Eigenpairs& pairs, bool transposed) {
  const Operand& b = operand(transposed);
  if (const auto outside = b.squares_outside(pairs.vectors))
    return without_leak(b, pairs, *outside);
  if (probe_remainder(b, pairs, random_).sum == 0) return 0;
  Eigenpairs in_columns{pairs.values, axes({pairs, transposed}, pairs.size())};
  orthonormalise(in_columns.vectors, b.team(), 0);
  const Operand& a = operand(false);
  return without_leak(a, in_columns, squares_outside_by_columns(a, in_columns.vectors, diagonal_));
}

std::optional<Decomposition> Spectrum::iterate_on_matrix(Index count) {
  Team& team = sample_.team();
  const Dense& matrix = matrix_->matrix;
  const PackedSymmetric packed(matrix, team);
  const SymmetricOperator c = routes_.matrix_operator(&packed);

  std::optional<Eigenpairs> pairs;
  double residual = 0;
  if (request_.solver == Solver::power) {
    note("power");
    pairs = power_iteration(c, count, random_, team);
  }
  if (!pairs) {
    note("lanczos");
    auto found = lanczos(c, count, request_.promise, routes_.matrix_budget(count), random_, team);
    if (!found || found->pairs.size() < count) return std::nullopt;
    pairs = std::move(found->pairs), residual = found->residual;
  }
  auto result = checked(std::move(*pairs), residual);
  if (result || precision_ == Precision::full) return result;
  form_matrix(Precision::full);
  return iterate_on_matrix(count);
}

std::optional<Decomposition> Spectrum::solve_leading(Index count) {
  if (request_.solver == Solver::full || !few_of_many(max_rank_, count)) return std::nullopt;
  note("covariance_eigh");
  Eigenpairs pairs = eigenproblem().solve(count, Values::wanted);
  if (pairs.values.size() > count) {  // all were found after all
    dense_ = std::move(pairs);
    return std::nullopt;
  }
  auto result = checked(std::move(pairs), 0);
  // The dense solver promises Σ λ² of the rest too, which may have cancelled here.
  const bool known = result && result->rest_squares > 1e-10 * square(result->pairs.values[0]);
  return known ? result : std::nullopt;
}

bool Spectrum::keeps_promise(const Eigenpairs& pairs, const Array& errors, Index count) const {
  if (trusted_count(pairs.values, errors, pairs.values[0], request_.promise) >= count) return true;
  return precision_ == Precision::single && !routes_.is_wide() && count <= pairs.size() &&
         floats_suffice(*matrix_, pairs, errors, count, request_.promise);
}

std::optional<Decomposition> Spectrum::checked(Eigenpairs pairs, double residual) const {
  const Dense& matrix = matrix_->matrix;
  const Array errors = rounding_errors(*matrix_, pairs) + 1e-14 * pairs.values[0];
  const bool whole = pairs.size() == max_rank_;
  if (!keeps_promise(pairs, errors, pairs.size()) ||
      !(whole || remainder_is_known(matrix.trace(), pairs.values, matrix_->rounding))) {
    return std::nullopt;
  }
  const double trace = whole ? pairs.values.sum() : matrix.trace();
  return Decomposition::of(std::move(pairs), routes_.is_wide(), trace, matrix.squaredNorm(),
                           std::max(residual, errors.maxCoeff()));
}

Decomposition Spectrum::solve_densely(Index count) {
  Team& team = sample_.team();
  const bool full = request_.solver == Solver::full;
  note(full ? "full" : "covariance_eigh");
  const auto solve = [&](Index vectors) {
    if (dense_ && dense_->size() >= std::min(vectors, dense_->values.size())) return;
    dense_ = eigenproblem().solve(vectors);
  };
  solve(count);

  count = std::min(count, dense_->size());
  const Array errors = rounding_errors(*matrix_, *dense_);
  const Index trusted = trusted_count(dense_->values, errors, dense_->values[0], request_.promise);
  // The noise variance and the Q limit rest on the sum of the eigenvalues left out.
  if (!remainder_is_known(dense_->values.sum(), dense_->values.head(count), matrix_->rounding)) {
    count = std::min(max_rank_, dense_->values.size());
  }
  Decomposition result{{}, routes_.is_wide(), 0, 0, errors.maxCoeff()};
  if (!full && keeps_promise(*dense_, errors, count)) {
    result.pairs = *dense_;
    return result;
  }

  // A pass along d doubtful directions costs as much as 4d columns of the scatter matrix.
  const Index size = dense_->values.size();
  const bool by_factor = !routes_.is_wide() && (full || routes_.keeps_matrix());
  if (precision_ == Precision::single && (by_factor || 4 * (size - trusted) > size)) {
    form_matrix(Precision::full);
    return solve_densely(count);
  }
  const auto resolve = [&](const Operand& b, const Scatter& scatter, Eigenpairs pairs) {
    const Index good = trusted_count(pairs.values, rounding_errors(scatter, pairs), pairs.values[0],
                                     request_.promise);
    resolve_small_eigenvalues(b, pairs, good, count, request_.promise);
    result.pairs = std::move(pairs);
  };
  const Operand& b = operand(routes_.is_wide());
  if (full) {
    const Dense triangle = by_factor ? factor() : triangular_factor(b, matrix_->matrix);
    const MatrixOperand r(triangle, team);
    const Scatter scatter = r->scatter(Precision::full);
    resolve(*r, scatter, NonzeroEigenproblem(scatter.matrix, team).solve(size));
    return result;
  }
  note("second_pass");
  solve(size);
  // Moments that are kept need the factor anyway, and it then stands in for the data.
  by_factor ? resolve(*MatrixOperand(factor(), team), *matrix_, *dense_)
            : resolve(b, *matrix_, *dense_);
  return result;
}

Dense Spectrum::axes(const Decomposition& decomposition, Index count) const {
  const Eigenpairs& pairs = decomposition.pairs;
  const auto vectors = pairs.vectors.leftCols(std::min(count, pairs.size()));
  if (!decomposition.transposed) return vectors;
  if (vectors.cols() == 0) return Dense(sample_.cols(), 0);
  // v = Aᵀu / σ. What an error in u adds to v lies mostly along earlier axes, and is taken out
  // unless it is far inside the promise.
  const auto values = pairs.values.head(vectors.cols());
  const double least = values[values.size() - 1];
  const Precision precision = least < 1e-4 * values[0] ? Precision::full : precision_;
  Dense axes = operand(true).times(vectors * values.rsqrt().matrix().asDiagonal(), precision);
  // A cosine c with each of k earlier axes adds up to c·√k·λ₁ to the residual.
  const double harmless = std::min(request_.promise.float32 ? 2e-6 : 2e-13,
                                   request_.promise.residual_allowance(least, values[0]) /
                                       values[0] / (2 * std::sqrt(double(values.size()))));
  if (decomposition.residual > harmless * least) orthonormalise(axes, sample_.team(), harmless);
  return axes;
}

// An error of ρ·√(SᵢᵢSⱼⱼ) in each entry moves the eigenvalue of v by about ρ·Σ vⱼ²·Sⱼⱼ.
std::optional<Spectrum::Root> Spectrum::kept_root(const Decomposition& decomposition) {
  if (!routes_.keeps_matrix()) return std::nullopt;
  const bool too_few_rows = max_rank_ < (diagonal_ > 0).count();
  if (factor_ || too_few_rows) return Root{factor(), {}};
  const Eigenpairs& pairs = decomposition.pairs;
  const double tolerance = 2 * request_.promise.allowance(1, 0);
  const Array errors = matrix_->rounding * diagonal_;
  if (pairs.size() < max_rank_ || max_rank_ == 0) {
    return Root{scatter_root(*matrix_, sample_.team()), (errors / tolerance).sqrt()};
  }
  return Root{
      pairs.values.head(pairs.size()).sqrt().matrix().asDiagonal() * pairs.vectors.transpose(),
      ((errors + kEpsilon * pairs.values[0]) / tolerance).sqrt()};
}

}  // namespace pcakit
