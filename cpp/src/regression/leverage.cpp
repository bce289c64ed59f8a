#include "regression/leverage.hpp"

#include "matrix/standardised_matrix.hpp"
#include "pcakit/inference.hpp"

namespace pcakit {
namespace {

/// A quadratic form whose terms are this many times its value still has ten digits.
constexpr double kMostCancelled = 1e5;
/// Above this, the digits that matter are those of 1 − leverage.
constexpr double kHighLeverage = 0.5;

}  // namespace

// With 12 entries in 522 columns, the form takes a tenth of the time of the product.
Leverage::Leverage(const DesignRows& rows, const ColMatrix& to_basis)
    : multiplier_(rows, to_basis) {
  const Index p = rows.cols(), k = to_basis.cols();
  const double size = rows.mean_size();
  cost_ = size * double(k);
  if (!rows.is_sparse()) return;
  cost_ *= kGatherCost;
  const double by_form = kEntryCost * size * size / 2;
  if (p > 2 * k || double(rows.rows()) * (cost_ - by_form) < double(p * p * k)) return;
  form_ = PlainMatrix(to_basis, rows.threads(), true)->scatter(Precision::full).matrix;
  lengths_ = form_.diagonal().array().sqrt();
  most_entries_ = Index(2 * kGatherCost / kEntryCost * double(k));
  cost_ = by_form;
}

bool Leverage::from_entries(const SparseLine<double>& line, double& weight) const {
  if (line.size > most_entries_) return false;
  const Index p = form_.rows() - 1;
  const std::uint32_t* index = line.index;
  const double* value = line.value;
  double half = form_(p, p) / 2, terms = lengths_[p];
  for (Index e = 0; e < line.size; ++e) {
    const double* column = &form_(0, index[e]);
    double sum = column[p] + column[index[e]] * value[e] / 2;
    for (Index f = 0; f < e; ++f) sum += column[index[f]] * value[f];
    half += sum * value[e];
    terms += lengths_[index[e]] * std::abs(value[e]);
  }
  const double form = 2 * half;
  if (!(square(terms) <= kMostCancelled * form && weight * form < kHighLeverage)) return false;
  weight *= form;
  return true;
}

// It is 10·ε·κ, held between bounds.
double leverage_tolerance(const LinearModel& model) {
  const double condition = (model.design.norms.asDiagonal() * model.design.inverse_root).norm();
  return std::clamp(10 * kEpsilon * condition, 1e-10, 1e-4);
}

Vector leverages(const LinearModel& model, const DataView& x, const Options& options) {
  require_columns(model, x);
  Vector results = Vector::Constant(x.rows(), kNaN);
  if (!has_inverse(model) || x.rows() == 0) return results;
  Threads threads(options);
  const WeightedData data = WeightedData::of_every_row(x, threads);
  const DesignRows rows(data, model);
  const Leverage leverage(rows, rows.to_basis(model));
  threads.monitor.begin_pass();
  threads.for_each(
      Chunks(x.rows(), rows.cost() + leverage.cost(), 64),
      [&] {
        return std::pair(DesignRows::Cursor(rows), Leverage::Writer(leverage, results.data()));
      },
      [&](auto& part, Index begin, Index end) {
        for (Index i = begin; i < end; ++i) part.second.push(part.first.read(i), i, 1);
        part.second.flush();
      });
  if (!results.allFinite()) complete_rows(x, options);  // throws for a value that is not allowed
  return results;
}

}  // namespace pcakit
