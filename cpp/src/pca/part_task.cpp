// What a pass does to one part, and how the parts' results add up.
#include "matrix/part_task.hpp"

#include "matrix/first_pass.hpp"
#include "matrix/gram_of_bytes.hpp"
#include "moments/summarise.hpp"
#include "moments/targets.hpp"

namespace pcakit {
namespace {

using Values = PartSums::Values;

void add_census(const PartCensus& more, PartCensus& census) {
  if (more.parts == 0) return;
  if (census.parts > 0 && more.across != census.across) {
    throw InvalidInput(text("the parts do not fit together: one is ", census.across,
                            " across, and the next ", more.across));
  }
  census = {
      census.parts + more.parts,     census.lines + more.lines,    more.across,
      census.entries + more.entries, census.sparse || more.sparse, census.float32 && more.float32,
      census.bytes && more.bytes};
}

PartCensus census_of(const WeightedData& part, bool by_rows) {
  const DataView& x = part.view();
  return {1,
          by_rows ? x.rows() : x.cols(),
          by_rows ? x.cols() : x.rows(),
          x.sparse() ? double(x.sparse()->stored) : double(x.rows()) * double(x.cols()),
          x.sparse().has_value(),
          x.is_float32(),
          exact_precision(part) == Precision::single};
}

Moments lengths_of(const WeightedData& part) {
  const FirstPass pass(part, Precision::full, ScatterPrecision::none);
  Moments::Totals totals = totals_of(part, pass);
  totals.targets = part.cols();
  return {std::move(totals), pass.norms.transpose()};
}

void add_lengths(const Moments& more, Values& sums) {
  Moments& lengths = sums.lengths;
  if (sums.by_rows || lengths.cols() == 0 || more.cols() == 0) return lengths.merge(more);
  Moments::Totals totals = side_by_side(lengths.totals(), more.totals());
  totals.targets += more.cols();
  Matrix root(1, totals.targets);
  root.leftCols(lengths.cols()) = lengths.root(), root.rightCols(more.cols()) = more.root();
  lengths = {std::move(totals), root};
}

/// total += more, where an empty matrix stands for zero.
template <class More>
void add_matrix(const More& more, Matrix& total, Threads& threads) {
  if (more.size() == 0) return;
  if (total.size() == 0) total = zeros<Matrix>(more.rows(), more.cols());
  for_each_column(threads, more.cols(), more.rows(),
                  [&](Index i) { total.row(i) += more.row(i).template cast<double>(); });
}

/// One part as rows of B, and the products of those.
class PartMatrix {
 public:
  PartMatrix(const PartTask::Plan& plan, const WeightedData& part, Index first_col)
      : plan_(plan),
        part_(part),
        standardisation_(columns_from(first_col)),
        b_(standardise(part, standardisation_, !plan.by_rows)) {
    if (b_->cols() != plan.v.rows() && plan.v.size() > 0) throw changed_between_passes();
  }

  void add_to(Values& sums) const {
    switch (plan_.step) {
      case PartStep::scatter:
        return add_scatter(sums);
      case PartStep::gram_times:
        return add_gram_times(sums);
      case PartStep::multiply:
        return sums.stack.push_back(times_v());
      case PartStep::squares_outside:
        sums.outside += b_->squares_outside(plan_.v).value_or(kNaN);
        return;
      default:
        return sums.stack.push_back(b_->to_dense());
    }
  }

 private:
  Standardisation columns_from(Index first) const {
    const Standardisation& all = plan_.standardisation;
    const Index p = part_.cols(), width = all.shift.size();
    if (plan_.by_rows ? p != width || first != 0 : first < 0 || first + p > width)
      throw changed_between_passes();
    return {all.shift.segment(first, p), all.offset.segment(first, p), all.scale.segment(first, p)};
  }

  void add_scatter(Values& sums) const {
    const Array& scale = standardisation_.scale;
    const bool of_bytes = !plan_.by_rows && plan_.centred && (scale == scale[0]).all() &&
                          exact_precision(part_) == Precision::single;
    const Scatter scatter =
        of_bytes ? gram_of_bytes(part_, standardisation_, scale[0]) : b_->scatter(plan_.precision);
    if (!all_finite(scatter.matrix.diagonal())) throw changed_between_passes();
    add_matrix(scatter.matrix.transpose(), sums.sum, part_.threads());
    sums.rounding = std::max(sums.rounding, scatter.rounding);
  }

  Matrix times_v() const {
    Matrix product(b_->rows(), plan_.v.cols());
    const Multiplier own(plan_.v);
    if (!b_->multiply(plan_.by_rows ? plan_.multiplier : own, plan_.precision, product))
      throw changed_between_passes();
    return product;
  }

  // In one sweep, each thread would sum an image that is larger than its share of a short part.
  void add_gram_times(Values& sums) const {
    Threads& threads = part_.threads();
    if (part_.view().sparse() || b_->rows() >= b_->cols()) {
      const GramProduct product = b_->gram_times(plan_.v, plan_.precision, plan_.gram);
      if (!all_finite(product.image.reshaped())) throw changed_between_passes();
      add_matrix(product.image, sums.sum, threads);
      return add_matrix(product.gram, sums.gram, threads);
    }
    const ColMatrix t = times_v();
    if (plan_.gram)
      add_matrix(PlainMatrix(t, threads)->scatter(Precision::full).matrix, sums.gram, threads);
    visit_precision(plan_.precision, [&](auto number) {
      using Image =
          Eigen::Matrix<decltype(number), Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
      auto image = unwritten<Image>(b_->cols(), t.cols());
      standardise(part_, standardisation_, plan_.by_rows)
          ->multiply(Multiplier(t), plan_.precision, image);
      add_matrix(image, sums.sum, threads);
    });
  }

  const PartTask::Plan& plan_;
  const WeightedData& part_;
  const Standardisation standardisation_;
  const std::unique_ptr<StandardisedMatrix> b_;
};

}  // namespace

PartSums::PartSums() : values_(std::make_unique<Values>()) {}
PartSums::PartSums(const PartSums& other) : values_(std::make_unique<Values>(*other.values_)) {}
PartSums::PartSums(PartSums&&) noexcept = default;
PartSums::~PartSums() = default;

PartSums& PartSums::operator=(PartSums other) noexcept {
  values_.swap(other.values_);
  return *this;
}

Index PartSums::count() const { return values_->lengths.count(); }

void PartSums::merge(const PartSums& later) {
  Values &sums = *values_, &more = *later.values_;
  if (more.census.parts == 0) return;
  Options options;
  options.threads = 1;
  Threads threads(options);
  add_census(more.census, sums.census);
  sums.by_rows = more.by_rows;
  add_lengths(more.lengths, sums);
  add_matrix(more.sum, sums.sum, threads), add_matrix(more.gram, sums.gram, threads);
  sums.stack.insert(sums.stack.end(), more.stack.begin(), more.stack.end());
  sums.rounding = std::max(sums.rounding, more.rounding), sums.outside += more.outside;
}

PartTask PartTask::first(bool by_rows) {
  return PartTask(std::shared_ptr<const Plan>(new Plan{PartStep::lengths, by_rows}));
}

void PartTask::add(const DataView& view, PartSums& sums, const Options& options, Weights weights,
                   Index first_col) const {
  if (!plan_->by_rows && (view.sparse() || options.missing == Missing::drop))
    throw InvalidInput("parts that are columns must be dense, and cannot have rows dropped");
  if (view.rows() == 0) return;
  Threads threads(options);
  const WeightedData part(view, weights, threads);
  Values& values = sums.values();
  add_census(census_of(part, plan_->by_rows), values.census);
  values.by_rows = plan_->by_rows;
  if (plan_->step == PartStep::lengths) return add_lengths(lengths_of(part), values);
  PartMatrix(*plan_, part, first_col).add_to(values);
}

}  // namespace pcakit
