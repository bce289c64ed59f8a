#include "matrix/part_task.hpp"

namespace pcakit {
namespace {

/// Ten times what floats can move a trace, and one product, relative to the trace.
constexpr double kTraceRounding = 1e-4, kProductRounding = 2e-6;

class MatrixInParts final : public StandardisedMatrix {
 public:
  MatrixInParts(const WeightedData& data, Standardisation standardisation, bool transposed)
      : StandardisedMatrix(data, std::move(standardisation), transposed), parts_(*data.parts()) {}

  ColumnSums column_sums(Precision) const override {
    throw std::logic_error("the first pass has summed the columns of data in parts");
  }

  Scatter scatter(Precision precision, ColumnSums*, ScatterPrecision) const override {
    PartSums sums = pass(PartStep::scatter, precision);
    require_agreement(sums.values().sum.trace(), trace_, kTraceRounding);
    return {sums.values().sum.transpose(), sums.values().rounding};
  }

  GramProduct gram_times(const MatrixRef& v, Precision precision, bool gram) const override {
    PartSums sums = pass(PartStep::gram_times, precision, v, gram);
    GramProduct product{reordered<ColMatrix>(sums.values().sum), sums.values().gram};
    // One matrix C has uᵀ·(C·v) = vᵀ·(C·u), where u is a vector of the pass before.
    for (Index j = 0; j < v.cols() && last_vector_.size() > 0; ++j) {
      require_agreement(last_vector_.dot(product.image.col(j)), last_image_.dot(v.col(j)),
                        kProductRounding * last_vector_.norm() * v.col(j).norm());
    }
    if (v.cols() > 0) last_vector_ = v.col(0), last_image_ = product.image.col(0);
    return product;
  }

  bool multiply(const Multiplier& m, Precision precision, const Output& out) const override {
    using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
    if (out.is_float) throw std::logic_error("products of data in parts are in doubles");
    Eigen::Map<ColMatrix, 0, Strides> product(static_cast<double*>(out.data), out.rows, out.cols,
                                              {out.col_stride, out.row_stride});
    stack(pass(PartStep::multiply, precision, m.v), product);
    product.rowwise() += m.bias.matrix().transpose();
    return product.allFinite();
  }

  std::optional<double> squares_outside(const MatrixRef& v) const override {
    const double squares = pass(PartStep::squares_outside, Precision::full, v).values().outside;
    return std::isnan(squares) ? std::nullopt : std::optional(squares);
  }

  ColMatrix to_dense() const override {
    if (!follows_parts())
      return MatrixInParts(data_, standardisation_, !transposed_).to_dense().transpose();
    auto all = unwritten<ColMatrix>(rows(), cols());
    stack(pass(PartStep::to_dense, Precision::full), all);
    return all;
  }

 private:
  bool follows_parts() const { return transposed_ != parts_.parts.by_rows; }

  PartSums pass(PartStep step, Precision precision, const MatrixRef& v = ColMatrix(),
                bool gram = false) const {
    if (!follows_parts()) throw std::logic_error("the parts are not rows of this matrix");
    begin_pass();
    PartSums sums =
        parts_.parts.pass(PartTask(std::shared_ptr<const PartTask::Plan>(new PartTask::Plan{
            step, !transposed_, parts_.centred, standardisation_, precision, v, gram})));
    if (sums.values().census.lines != parts_.census.lines) throw changed_between_passes();
    return sums;
  }

  /// For values that are equal if two passes read the same data.
  void require_agreement(double a, double b, double share_of_trace) const {
    if (std::abs(a - b) > share_of_trace * trace_) throw changed_between_passes();
  }

  template <class Whole>
  static void stack(PartSums sums, Whole& whole) {
    Index top = 0;
    for (const Matrix& part : sums.values().stack) {
      whole.middleRows(top, part.rows()) = part;
      top += part.rows();
    }
  }

  const DataInParts& parts_;
  const double trace_ = (parts_.norms * standardisation_.scale).square().sum();
  mutable Eigen::VectorXd last_vector_, last_image_;
};

}  // namespace

std::unique_ptr<StandardisedMatrix> standardise_parts(const WeightedData& data,
                                                      Standardisation standardisation,
                                                      bool transposed) {
  return std::make_unique<MatrixInParts>(data, std::move(standardisation), transposed);
}

}  // namespace pcakit
