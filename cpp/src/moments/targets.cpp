#include "moments/targets.hpp"

#include "input/non_finite.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/cholesky_qr.hpp"
#include "linalg/products.hpp"
#include "matrix/cross_products.hpp"
#include "moments/summarise.hpp"
#include "runtime/random.hpp"

namespace pcakit {
namespace {

/// So many random vectors g estimate each ‖w‖² by the mean of (g·w)².
constexpr Index kLengthProbes = 16;
/// A column that was made to have length 1, and adds less than this square to the basis, stands for
/// nothing but rounding.
constexpr double kLeastNewSquare = 1e-2;

/// A well-conditioned basis for the centred columns of X.
///
/// Products with X resolve only the leading columns of its triangular factor R. For the rest, the
/// columns T of X·R⁻¹ are formed and kept, and factored again as they came out (Cholesky QR 2).
/// So A = [X | T] has columns that equal Q·S, for an orthonormal Q and a benign triangle S.
class RegressorBasis {
 public:
  RegressorBasis(const WeightedData& x, FirstPass& first_pass) : threads_(x.threads()) {
    const auto standardised = standardise(x, first_pass.centred);
    root_ = triangular_factor(*standardised, std::move(first_pass.scatter.matrix));
    parts_.emplace_back(x, first_pass.centred);
    const Index rank = root_.rows();
    columns_.assign(rank, -1);
    for (Index j = 0; j < x.cols(); ++j) {
      // Of the columns that end in a row, the pivot is the one that it holds most of.
      const Index row = depth_of(root_.col(j)) - 1;
      const auto share = [&](Index c) { return square(root_(row, c)) / first_pass.squares[c]; };
      if (row >= 0 && (columns_[row] < 0 || share(j) > share(columns_[row]))) columns_[row] = j;
    }
    triangle_.resize(rank, rank);
    for (Index i = 0; i < rank; ++i) triangle_.col(i) = root_.col(columns_[i]);
    lengths_ = first_pass.squares(columns_).sqrt();

    const Array growth = probes().rowwise().squaredNorm() / kLengthProbes;
    Index resolved = 0;
    while (resolved < rank && growth[resolved] * kSmallestPivot < 1) ++resolved;
    if (resolved < rank) form_rest(x, *standardised, resolved);
  }

  /// The parts of A.
  const std::vector<StandardisedColumns>& parts() const { return parts_; }
  /// QᵀX
  const ColMatrix& root() const { return root_; }

  /// QᵀY, from AᵀY.
  ColMatrix project(ColMatrix products) const {
    Eigen::VectorXd chosen(triangle_.rows());
    for (auto column : products.colwise()) column.head(chosen.size()) = chosen = column(columns_);
    products.conservativeResize(chosen.size(), products.cols());
    return solve_upper_transposed(triangle_, std::move(products), threads_);
  }

  /// W such that A·W = Q·Z.
  ColMatrix coefficients(const ColMatrix& z) const {
    const ColMatrix chosen = solve_upper(triangle_, z, threads_);
    auto w = zeros<ColMatrix>(root_.cols() + formed_.cols(), z.cols());
    for (Index j = 0; j < w.cols(); ++j) w.col(j)(columns_) = chosen.col(j);
    return w;
  }

  /// Estimates ‖w‖² for each column of that W, had the columns of A length 1.
  Array squared_coefficients(const ColMatrix& z) const {
    return inner_product(z, probes(), threads_).rowwise().squaredNorm() / kLengthProbes;
  }

 private:
  /// S⁻ᵀ·g, for columns of length 1.
  ColMatrix probes() const {
    const ColMatrix g = Random(0).matrix(triangle_.rows(), kLengthProbes);
    return solve_upper_transposed(triangle_, lengths_.matrix().asDiagonal() * g, threads_);
  }

  void form_rest(const WeightedData& x, const StandardisedMatrix& standardised, Index resolved) {
    const Index p = x.cols(), rank = root_.rows(), rest = rank - resolved;
    require_memory(8 * double(x.rows()) * double(rest), "the nearly dependent columns",
                   "give the rows in batches");
    formed_ = standardised.times(coefficients(ColMatrix::Identity(rank, rank).rightCols(rest)));
    if (x.needs_centring()) {  // since R⁻¹ magnifies the rounding of the means
      Eigen::VectorXd roots = Eigen::VectorXd::Ones(x.rows());
      if (x.weights()) roots = Eigen::Map<const Array>(x.weights(), x.rows()).sqrt();
      for (auto column : formed_.colwise()) column -= roots.dot(column) / x.weight() * roots;
    }
    parts_.emplace_back(formed_data_.emplace(WeightedData::derived(formed_, threads_)),
                        Standardisation::identity(rest));
    if (x.is_data()) threads_.monitor.begin_pass();
    const ColMatrix products = cross_products(parts_, parts_.back()).products;

    // QᵀT, by Cholesky without pivoting, so that the root stays a staircase.
    columns_.resize(resolved);
    triangle_.conservativeResize(resolved, resolved);
    ColMatrix of_rest = ColMatrix::Zero(rank, rest);
    of_rest.topRows(resolved) = project(products);
    for (Index j = 0; j < rest; ++j) {
      threads_.monitor.checkpoint(double(j) / double(rest));
      const Index row = Index(columns_.size());
      const auto above = of_rest.topRightCorner(row, rest - j);
      const Eigen::VectorXd left =
          products.col(j).tail(rest - j) - above.transpose() * above.col(0);
      if (!(left[0] > kLeastNewSquare)) continue;
      of_rest.row(row).tail(rest - j) = left / std::sqrt(left[0]);
      columns_.push_back(p + j);
    }

    const Index size = Index(columns_.size());
    ColMatrix root = product(of_rest.topRows(size), root_.bottomRows(rest), threads_);
    root.topRows(resolved) += root_.topRows(resolved);
    root_ = std::move(root);
    triangle_.conservativeResizeLike(ColMatrix::Zero(size, size));
    lengths_.conservativeResize(size);
    for (Index i = resolved; i < size; ++i)
      triangle_.col(i) = of_rest.col(columns_[i] - p).head(size), lengths_[i] = 1;
  }

  Threads& threads_;
  ColMatrix root_, triangle_, formed_;
  std::vector<Index> columns_;  // those of A that make the basis
  Array lengths_;               // of those
  std::optional<WeightedData> formed_data_;
  std::vector<StandardisedColumns> parts_;
};

/// The squares of the targets' residuals. Those that ‖y‖² − ‖z‖² would lose to cancellation are
/// measured in a further pass, which also corrects their columns of Z = QᵀY.
Array residual_squares(const RegressorBasis& basis, const WeightedData& y,
                       const FirstPass& first_pass, ColMatrix& z) {
  Array squares = first_pass.squares - z.colwise().squaredNorm().transpose().array();
  const Array terms = first_pass.squares + basis.squared_coefficients(z);
  std::vector<Index> doubtful;
  for (Index j = 0; j < y.cols(); ++j) {
    if (squares[j] < kSmallestPivot * terms[j]) doubtful.push_back(j);
  }
  if (doubtful.empty()) return squares;

  if (y.is_data()) y.threads().monitor.begin_pass();
  const ColMatrix w = basis.coefficients(z);
  CrossProducts measured = cross_products(basis.parts(), {y, first_pass.centred}, &w, &doubtful);
  const ColMatrix overlap = basis.project(std::move(measured.products));
  for (const Index j : doubtful) {
    z.col(j) += overlap.col(j);
    const double left = measured.sums.squares()[j] - overlap.col(j).squaredNorm();
    squares[j] = left > square(kResidualNoise) * terms[j] ? left : 0;
  }
  return squares;
}

/// The root that targets.hpp describes. `totals`, if given, receives those of the data.
Matrix root_with_targets(const WeightedData& data, Index t, Moments::Totals* totals) {
  const Index p = data.cols() - t;
  if (p == 0) {
    const FirstPass first_pass(data, Precision::full, ScatterPrecision::none);
    if (totals) *totals = totals_of(data, first_pass);
    return first_pass.norms.transpose();
  }
  const WeightedData x(columns_of(data.view(), {0, p}), data, data.needs_centring()),
      y(columns_of(data.view(), {p, p + t}), data, data.needs_centring());
  FirstPass of_x(x, exact_precision(x), ScatterPrecision::plain);
  const RegressorBasis basis(x, of_x);

  // X is centred, so its products with Y are the same about any centre of Y. The first reading of
  // Y completes the pass that X began.
  ColMatrix z;
  int readings = 0;
  const FirstPass of_y(y, Precision::full, ScatterPrecision::none, [&](const Standardisation& s) {
    if (readings++ > 0 && y.is_data()) y.threads().monitor.begin_pass();
    CrossProducts found = cross_products(basis.parts(), {y, s});
    z = basis.project(std::move(found.products));
    return std::move(found.sums);
  });
  const Array residuals = residual_squares(basis, y, of_y, z).sqrt() / of_y.centred.scale;
  if (totals) *totals = side_by_side(totals_of(x, of_x), totals_of(y, of_y));

  const Index rank = z.rows();
  auto root = unwritten<Matrix>(rank + (residuals > 0).any(), p + t);
  root.topLeftCorner(rank, p) = basis.root().array().rowwise() / of_x.centred.scale.transpose();
  const Array units = of_y.centred.scale.inverse();
  data.threads().for_each(Chunks(rank, double(kReadCost * t), 8), [&](Index begin, Index end) {
    for (Index j = 0; j < t; ++j) {
      for (Index i = begin; i < end; ++i) root(i, p + j) = z(i, j) * units[j];
    }
  });
  if (root.rows() > rank) root.row(rank).head(p).setZero(), root.row(rank).tail(t) = residuals;
  return root;
}

}  // namespace

Moments summarise_with_targets(const WeightedData& data, Index targets) {
  const Index p = data.cols() - targets;
  const std::optional<SparseBlock>& sparse = data.view().sparse();
  if (targets < 0 || p < 0)
    throw InvalidInput(
        text("there cannot be ", targets, " targets among ", data.cols(), " columns"));
  if (targets < fewest_separate_targets(p, sparse.has_value()) || (sparse && sparse->cols > p))
    return summarise(data);

  Moments::Totals totals;
  Matrix root;
  if (data.rows() <= 2 * p) {  // a few rows are their own root
    const Moments whole = summarise(data);
    totals = whole.totals(), root = whole.root();
  } else {
    try {
      root = root_with_targets(data, targets, &totals);
    } catch (const NonFinite&) {
      reject_non_finite(data);  // to give the first place among all of the columns
      throw;
    }
  }
  totals.targets = targets;
  return {std::move(totals), root, report_of(data.threads())};
}

Matrix factor_with_targets(const DataView& rows, Index targets, Threads& threads) {
  return root_with_targets(WeightedData::derived(rows, threads), targets, nullptr);
}

void require_products(const Moments& moments, Index targets) {
  if (moments.totals().targets <= targets) return;
  throw InvalidInput(
      text("the last ", moments.totals().targets,
           " columns of these moments can only be the targets of a regression, since their "
           "products with each other were not formed. Gather Moments of the rows without targets"));
}

}  // namespace pcakit
