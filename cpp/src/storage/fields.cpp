// Which fields each model has in an archive. One list serves both saving and loading.
#include "pcakit/archive.hpp"
#include "pcakit/gaps.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {
namespace {

/// A size that several fields share. Loading takes it from the first, and holds the rest to it.
struct Extent {
  Index size = -1;
};

Matrix copy_of(const double* numbers, Index rows, Index cols) {
  auto copy = unwritten<Matrix>(rows, cols);
  std::copy_n(numbers, copy.size(), copy.data());
  return copy;
}

class Saver {
 public:
  Saver(Archive& archive, std::string prefix) : archive_(archive), prefix_(std::move(prefix)) {}

  void operator()(const char* name, const Eigen::Ref<const Matrix>& m, Extent&, Extent&) {
    field(name) = copy_of(m.data(), m.rows(), m.cols());
  }
  void operator()(const char* name, const Vector& v, Extent&) {
    field(name) = copy_of(v.data(), 1, v.size());
  }
  void operator()(const char* name, const std::string& s) { field(name) = Texts{s}; }
  template <class Number>
  void operator()(const char* name, Number x) {
    field(name) = Matrix(Matrix::Constant(1, 1, double(x)));
  }
  void operator()(const char* name, const std::vector<Index>& positions, Extent&) {
    Matrix m(1, Index(positions.size()));
    std::copy(positions.begin(), positions.end(), m.data());
    field(name) = m;
  }
  void optional(const char* name, const Vector& v, Extent size) {
    if (v.size() > 0) (*this)(name, v, size);
  }
  void optional(const char* name, const Matrix& m, Extent rows, Extent cols) {
    if (m.size() > 0) (*this)(name, m, rows, cols);
  }
  template <class Number>
  void optional(const char* name, Number x, Number usual) {
    if (x != usual) (*this)(name, x);
  }

 private:
  Archive::mapped_type& field(const char* name) { return archive_[prefix_ + name]; }

  Archive& archive_;
  std::string prefix_;
};

class Loader {
 public:
  Loader(const Archive& archive, std::string prefix, const char* what)
      : archive_(archive), prefix_(std::move(prefix)) {
    const auto first = archive.lower_bound(prefix_);
    if (first == archive.end() || first->first.rfind(prefix_, 0) != 0) {
      throw FormatError(text("the file does not hold ", what));
    }
  }

  void operator()(const char* name, Matrix& m, Extent& rows, Extent& cols) const {
    const Matrix& saved = numbers(name, rows, cols);
    m = copy_of(saved.data(), saved.rows(), saved.cols());
  }
  void operator()(const char* name, Vector& v, Extent& size) const {
    Extent one{1};
    v = numbers(name, one, size).transpose();
  }
  void operator()(const char* name, std::string& s) const {
    if (field<Texts>(name).size() != 1) fail(name, "has the wrong shape");
    s = field<Texts>(name).front();
  }
  template <class Number>
  void operator()(const char* name, Number& x) const {
    Vector v;
    Extent one{1};
    (*this)(name, v, one);
    const double most = std::min(double(std::numeric_limits<Number>::max()), 0x1p62);
    if (std::is_integral_v<Number> && !(v[0] >= 0 && v[0] <= most)) fail(name, "is out of range");
    x = Number(v[0]);
  }
  void operator()(const char* name, std::vector<Index>& positions, Extent& limit) const {
    Vector v;
    Extent any;
    (*this)(name, v, any);
    if ((v.array() < 0 || v.array() >= double(limit.size)).any()) fail(name, "is out of range");
    positions.assign(v.begin(), v.end());
  }
  /// An absent field is left as it is.
  template <class Value, class... Shape>
  void optional(const char* name, Value& value, Shape... shape) const {
    if (archive_.count(prefix_ + name) > 0) (*this)(name, value, shape...);
  }
  void optional(const char* name, double& x, double) const { optional(name, x); }
  void optional(const char* name, Index& x, Index) const { optional(name, x); }
  void optional(const char* name, bool& x, bool) const { optional(name, x); }

 private:
  [[noreturn]] void fail(const char* name, const char* fault) const {
    throw FormatError(text("the file is corrupt: field ", prefix_, name, " ", fault));
  }
  const Matrix& numbers(const char* name, Extent& rows, Extent& cols) const {
    const Matrix& m = field<Matrix>(name);
    if (rows.size < 0) rows.size = m.rows();
    if (cols.size < 0) cols.size = m.cols();
    if (m.rows() != rows.size || m.cols() != cols.size) fail(name, "has the wrong shape");
    if (any_up_to(m.size(), [x = m.data()](Index i) { return x[i] != x[i]; }))
      fail(name, "holds NaN");
    return m;
  }
  template <class T>
  const T& field(const char* name) const {
    const auto found = archive_.find(prefix_ + name);
    if (found == archive_.end() || !std::holds_alternative<T>(found->second))
      fail(name, "is missing");
    return std::get<T>(found->second);
  }

  const Archive& archive_;
  std::string prefix_;
};

template <class Field, class R>
void report_fields(Field& field, R& report) {
  field("report.solver", report.solver);
  field("report.passes", report.passes);
  field("report.threads", report.threads);
  field("report.instruction_set", report.instruction_set);
  field("report.rows_dropped", report.rows_dropped);
  field("report.residual", report.residual);
  field("report.condition", report.condition);
}

template <class Field, class Model>
void pca_fields(Field field, Model& m) {
  Extent k, p;
  field("components", m.components, k, p);
  field("mean", m.mean.high, p);
  field("mean_low", m.mean.low, p);
  field("scale", m.scale, p);
  field("deviation", m.deviation, p);
  field("singular_values", m.singular_values, k);
  field("explained_variance", m.explained_variance, k);
  field("explained_variance_ratio", m.explained_variance_ratio, k);
  field("score_deviation", m.score_deviation, k);
  field("residual_deviation", m.residual_deviation);
  field("residual_degrees", m.residual_degrees);
  field("noise_variance", m.noise_variance);
  field("samples", m.samples);
  field.optional("unit_weight", m.unit_weight, 1.0);
  field("whiten", m.whiten);
  field.optional("centred", m.centred, true);
  field.optional("observed_share", m.observed_share, 1.0);
  field.optional("rmsep", m.rmsep, Extent{});
  report_fields(field, m.report);
}

template <class Field, class Model>
void imputer_fields(Field field, Model& m) {
  field("width", m.width);
  Extent p{m.width}, q, k, across;
  field("columns", m.columns, p);
  field("origin", m.origin, q);
  field("offset", m.offset, q);
  field("unit", m.unit, q);
  field.optional("precision", m.precision, q, q);
  field("axes", m.axes, k, across);
  field("reliability", m.reliability, k);
  field.optional("noise", m.noise, q);
  field("ridge", m.ridge);
}

bool suits(const Imputer& m, const Pca& pca) {
  const Index q = m.unit.size();
  const auto& columns = m.columns;
  return m.width == pca.components.cols() && q > 0 && Index(columns.size()) == q &&
         std::adjacent_find(columns.begin(), columns.end(), std::greater_equal<>()) ==
             columns.end() &&
         (m.has_precision() || (m.axes.cols() == q && m.noise.size() == q));
}

template <class Field, class Model>
void linear_fields(Field field, Model& m) {
  Extent t, p, rank;
  field("coefficients", m.coefficients, t, p);
  field("intercept", m.intercept, t);
  field("centre", m.centre.high, p);
  field("centre_low", m.centre.low, p);
  field("centre_value", m.centre_value, t);
  field.optional("centre_value_low", m.centre_value_low, t);
  field("residual_norms", m.residual_norms, t);
  field("target_norms", m.target_norms, t);
  field("rank", m.design.rank);
  field("dependent", m.design.dependent, p);
  field("ties_intercept", m.design.ties_intercept);
  field("norms", m.design.norms, p);
  field("inverse_root", m.design.inverse_root, p, rank);
  field.optional("null_directions", m.design.null_directions, p, Extent{});
  field.optional("constant_norms", m.constant_norms, t);
  field("count", m.count);
  field("weight", m.weight);
  field("log_weight", m.log_weight);
  field("has_intercept", m.has_intercept);
  report_fields(field, m.report);
}

// A root that lacks the targets' products has a name of its own, so that a reader which does not
// know of those finds no root rather than a wrong one.
template <class Field, class Totals, class Root, class R>
void moments_fields(Field field, Totals& totals, Root& root, R& report) {
  Extent rows, p;
  field.optional("targets", totals.targets, Index(0));
  field(totals.targets > 0 ? "regression_root" : "root", root, rows, p);
  field("mean", totals.mean.high, p);
  field("mean_low", totals.mean.low, p);
  field("epsilon", totals.epsilon, p);
  field("count", totals.count);
  field("dropped", totals.dropped);
  field("weight", totals.weight);
  field("log_weight", totals.log_weight);
  field.optional("heaviest", totals.heaviest, Extent{});
  field.optional("unit_weight", totals.unit_weight, 1.0);
  field.optional("resolution", totals.resolution, p);
  report_fields(field, report);
}

/// For a file without that field. Without an intercept, only its moments can tell whether the
/// columns span a constant: the projection of the constant then has length 1.
Vector derive_constant_norms(const LinearModel& model, const Archive& archive) {
  if (model.has_intercept) return model.target_norms;
  if (archive.count("moments.count") == 0) return {};
  const Moments moments = get_moments(archive);
  const Index p = model.centre.high.size(), t = model.intercept.size();
  if (moments.cols() != p + t) return {};
  const Vector mean = std::sqrt(model.weight) * moments.mean().head(p);
  if (std::abs((mean.transpose() * model.design.inverse_root).squaredNorm() - 1) > 1e-13) return {};
  return moments.root().rightCols(t).colwise().blueNorm();
}

}  // namespace

void put(Archive& archive, const Pca& model) {
  pca_fields(Saver(archive, "pca."), model);
  if (model.imputer) put(archive, model.imputer());
}

void put(Archive& archive, const Imputer& imputer) {
  imputer_fields(Saver(archive, "gaps."), imputer);
}

Imputer get_imputer(const Archive& archive) {
  Imputer imputer;
  imputer_fields(Loader(archive, "gaps.", "an imputer"), imputer);
  return imputer;
}

void put(Archive& archive, const LinearModel& model) {
  linear_fields(Saver(archive, "linear."), model);
  // The root of the inverse gives the scatter, which for wide data gives the rows away.
  const Index p = model.centre.high.size();
  const bool has_axes = archive.count("pca.components") + archive.count("pls.components") > 0;
  if (p > model.count && !has_axes && archive.count("moments.count") == 0) {
    archive["linear.inverse_root"] = Matrix(p, 0);
  }
}

void put(Archive& archive, const Moments& moments) {
  Moments compact = moments;
  compact.compress();
  const auto root = compact.root();
  moments_fields(Saver(archive, "moments."), compact.totals(), root, compact.report());
}

Pca get_pca(const Archive& archive) {
  Pca model;
  pca_fields(Loader(archive, "pca.", "a PCA"), model);
  if (archive.count("gaps.width") == 0) return model;
  set_imputer(model, get_imputer(archive));
  if (!suits(model.imputer(), model))
    throw FormatError("the file is corrupt: its imputer does not match its PCA");
  return model;
}

LinearModel get_linear_model(const Archive& archive) {
  LinearModel model;
  linear_fields(Loader(archive, "linear.", "a linear model"), model);
  if (model.centre_value_low.size() == 0) model.centre_value_low.setZero(model.intercept.size());
  if (model.constant_norms.size() == 0)
    model.constant_norms = derive_constant_norms(model, archive);
  return model;
}

Moments get_moments(const Archive& archive) {
  Moments::Totals totals;
  Matrix root;
  Report report;
  moments_fields(Loader(archive, "moments.", "moments"), totals, root, report);
  const bool weighed = totals.count > 0 ? totals.weight > 0 && root.cols() > 0 : totals.weight == 0;
  if (!weighed || !std::isfinite(totals.weight) || !totals.mean.high.allFinite() ||
      !totals.mean.low.allFinite() || (totals.heaviest.array() < 0).any() ||
      totals.targets > root.cols() || !(totals.unit_weight > 0 && totals.unit_weight <= 1) ||
      !all_finite(Eigen::Map<const Array>(root.data(), root.size()))) {
    throw FormatError("the file is corrupt: its moments are impossible");
  }
  return {std::move(totals), root, std::move(report)};
}

Texts get_columns(const Archive& archive) {
  const auto found = archive.find("columns");
  const Texts* columns = found == archive.end() ? nullptr : std::get_if<Texts>(&found->second);
  return columns ? *columns : Texts{};
}

}  // namespace pcakit
