#include "pca/covariance.hpp"

#include "input/contiguous_view.hpp"
#include "input/data_in_parts.hpp"
#include "linalg/cholesky_qr.hpp"
#include "matrix/gram_of_bytes.hpp"
#include "pca/preview.hpp"
#include "runtime/platform.hpp"

namespace pcakit {
namespace {

void describe_view(const WeightedData& data, Shape& shape) {
  const DataView& x = data.view();
  const bool sparse = x.sparse().has_value(), plain = !sparse && !data.weights();
  shape.entries = sparse ? double(x.sparse()->stored) : double(x.rows()) * double(x.cols());
  if (!sparse && !shape.is_wide()) shape.entries = double(x.rows()) * double(numbers_in_row(x));
  shape.sparse = sparse, shape.is_root = !data.is_data();
  shape.by_rows = sparse ? data.sparse_by_rows() : x.is_row_major();
  shape.bytes = exact_precision(data) == Precision::single;
  shape.floats_in_place = plain && ContiguousView<float>::of(x);
  shape.doubles_in_place = plain && ContiguousView<double>::of(x);
}

void describe_parts(const DataInParts& data, Shape& shape) {
  shape.parts = data.census.parts, shape.entries = data.census.entries;
  shape.sparse = data.census.sparse, shape.by_rows = data.parts.by_rows;
  shape.bytes = data.census.bytes && data.centred && !shape.by_rows;
}

Shape shape_of(const WeightedData& data, const Scaling& scaling) {
  Shape shape{};
  shape.rows = data.rows(), shape.cols = data.cols(), shape.used_rows = data.count();
  shape.mean_weight = data.weight() / double(std::max<Index>(data.count(), 1));
  data.parts() ? describe_parts(*data.parts(), shape) : describe_view(data, shape);
  // The scatter matrix can be scaled afterwards, but the Gram matrix cannot.
  if (shape.is_wide() && (scaling.to_length_one || scaling.factors.size() > 0)) shape.bytes = false;
  shape.matrix_fits = shape.can_form_matrix() && fits_in_memory(shape.matrix_bytes());
  return shape;
}

}  // namespace

Covariance::Covariance(const WeightedData& data, Scaling scaling, const Request& request,
                       std::optional<Plan> plan)
    : data_(data),
      shape_(shape_of(data, scaling)),
      scaling_(std::move(scaling)),
      request_(request),
      random_(request.seed) {
  if (!plan) {
    plan = make_plan(shape_, request);
    if (suits_preview(shape_, request.count)) drop_doomed_shortcuts(data, scaling_, request, *plan);
  }
  const Route first = plan->routes.front();
  precision_ = plan->precision;
  first == Route::iterate_on_data ? require_basis(request.count) : require_matrix();
  make_first_pass(plan->precision, first == Route::iterate_on_data || shape_.is_wide()
                                       ? ScatterPrecision::none
                                   : first == Route::int16_sketch ? ScatterPrecision::int16
                                                                  : ScatterPrecision::plain);
}

void Covariance::use_doubles() {
  if (precision_ == Precision::full) return;
  const bool with_scatter = matrix_ && !shape_.is_wide();
  dense_pairs_.reset(), eigenproblem_.reset(), matrix_.reset(), sketch_.reset();
  standardised_[0].reset(), standardised_[1].reset();
  make_first_pass(Precision::full, with_scatter ? ScatterPrecision::plain : ScatterPrecision::none);
}

void Covariance::make_first_pass(Precision precision, ScatterPrecision products) {
  if (data_.parts()) products = ScatterPrecision::none;  // the first pass has been made
  FirstPass& pass =
      data_.parts()
          ? first_pass_.emplace(*data_.parts(), precision)
          : first_pass_.emplace(data_, std::min(precision, exact_precision(data_)), products);
  precision_ = pass.precision == Precision::single ? precision : Precision::full;

  scale_ = scaling_.of_columns(pass.norms);
  const Array lengths = scaling_.to_length_one ? pass.norms : pass.norms * scale_;
  if (!all_finite(lengths)) throw InvalidInput("the values are too large: their spread overflows");
  unit_ = scaling_.to_length_one || !(lengths > 0).any() ? 1 : unit_for(lengths.maxCoeff());
  scale_ *= unit_;
  if (!all_finite(scale_)) throw InvalidInput("the values are too small to be scaled");

  const Array rescale = (pass.norms > 0).select(scale_ / pass.centred.scale, 0.0);
  diagonal_ = pass.squares * rescale * rescale;
  max_rank_ = std::min((diagonal_ > 0).count(), data_.count() - data_.needs_centring());
  if (products == ScatterPrecision::none) return;
  Scatter& scatter = pass.scatter;
  scale_both_sides(scatter.matrix, rescale);
  if (scatter.noise.size() > 0) scatter.noise *= rescale.square();
  if (scatter.mean_term.size() > 0) scatter.mean_term *= rescale;
  (scatter.noise.size() > 0 ? sketch_ : matrix_) = std::move(scatter);
}

void Covariance::require_matrix() const {
  if (!shape_.can_form_matrix()) {
    throw InvalidInput(
        "this solver needs parts that cut the longer side of the data; leave it on auto");
  }
  require_memory(shape_.matrix_bytes(), "decomposing this matrix in full",
                 "ask for fewer components, and leave the solver on auto");
}

void Covariance::require_basis(Index count) const {
  const SymmetricOperator op = costs(count).data_operator();
  require_memory(16 * double(op.size) * double(std::min(op.size, lanczos_basis(count, op.block))),
                 "the basis for this many components", "ask for fewer");
}

const StandardisedMatrix& Covariance::standardised(bool transposed) const {
  auto& kept = standardised_[transposed];
  if (!kept) kept = standardise(data_, first_pass_->scaled_by(scale_), transposed);
  return *kept;
}

const Scatter& Covariance::matrix() {
  if (matrix_) return *matrix_;
  sketch_.reset();
  require_matrix();
  if (shape_.bytes && shape_.is_wide() && !data_.parts())
    return matrix_.emplace(gram_of_bytes(data_, first_pass_->centred, scale_[0]));
  return matrix_.emplace(standardised(shape_.is_wide()).scatter(precision_));
}

const Eigenpairs& Covariance::dense_pairs(Index count, bool float_vectors) {
  if (!eigenproblem_) eigenproblem_.emplace(matrix().matrix, threads());
  if (!dense_pairs_ || dense_pairs_->size() < std::min(count, dense_pairs_->values.size()) ||
      (has_float_vectors_ && !float_vectors)) {
    dense_pairs_ = eigenproblem_->solve(count, float_vectors);
    has_float_vectors_ = float_vectors && suit_floats(dense_pairs_->values, dense_pairs_->size());
  }
  return *dense_pairs_;
}

const ColMatrix& Covariance::factor() {
  use_doubles();
  return factor_ ? *factor_ : factor_.emplace(triangular_factor(standardised(), matrix().matrix));
}

void Covariance::log(const std::string& solver) {
  if (std::exchange(last_solver_, solver) == solver) return;
  history_ += history_.empty() ? solver : " -> " + solver;
}

}  // namespace pcakit
