// Robust covariances. Each is found as a root, in the columns of X, and then taken to the basis Q.
// So sparse rows stay sparse, and the condition number is never squared.
#include "linalg/products.hpp"
#include "moments/summarise.hpp"
#include "regression/leverage.hpp"
#include "regression/score_sums.hpp"

namespace pcakit {
namespace {

/// effective_parts() reads about this many rows, or this many for each column of Q if that is more.
/// A part's share of an estimate is then known to an eighth of its root.
constexpr double kSampledRows = 32768, kSampledPerColumn = 64;

/// The rows of a fit, after residuals() has found which of them count.
struct FittedRows {
  FittedRows(const LinearModel& model, const DataView& x, const Residuals& r, const Options& given)
      : options(keeping_every_row(given)),
        threads(options),
        data(WeightedData::of_every_row(checked(model, x, r), threads)),
        rows(data, model) {}

  static Options keeping_every_row(Options options) {
    options.missing = Missing::raise;
    return options;
  }

  static const DataView& checked(const LinearModel& model, const DataView& x, const Residuals& r) {
    require_columns(model, x);
    require_target(model, r.target);
    if (!has_inverse(model) || residual_degrees(model) <= 0)
      throw InvalidInput("robust errors need a model's inverse_root, and more rows than its rank");
    const Index n = x.rows();
    if (r.values.size() != n || r.leverages.size() != n ||
        (r.weights.size() > 0 && r.weights.size() != n)) {
      throw InvalidInput("robust errors need the residuals and the leverages of these rows");
    }
    return x;
  }

  const Options options;
  Threads threads;
  const WeightedData data;
  const DesignRows rows;
};

/// The clusters that have rows, and the number after the last one's.
struct ClusterCount {
  Index in_use = 0, end = 0;
};

ClusterCount count_clusters(const Clusters& clusters, const Residuals& r) {
  const Index n = r.values.size();
  if (clusters.size() != n)
    throw InvalidInput(text("there are ", clusters.size(), " cluster numbers for ", n, " rows"));
  ClusterCount count;
  std::vector<bool> seen(n, false);
  for (Index i = 0; i < n; ++i) {
    if (!r.counts(i)) continue;
    const Index g = clusters[i];
    if (g < 0 || g >= n)
      throw InvalidInput(text("row ", i, " is in cluster ", g, ", outside 0 to ", n - 1));
    if (!seen[g]) seen[g] = true, ++count.in_use, count.end = std::max(count.end, g + 1);
  }
  if (count.in_use < 2) throw InvalidInput("clustered errors need at least two clusters");
  return count;
}

/// The length of independent runs that would give an estimate as variable as Newey and West's: the
/// sum of the squared weights of the lags.
Index equivalent_run(const LinearModel& model, Index lags) {
  if (lags < 0 || lags >= model.count)
    throw InvalidInput(text("the lags must be from 0 to ", model.count - 1, ", not ", lags));
  const double length = double(lags + 1);
  return Index(std::round((2 * length + 1 / length) / 3));
}

/// These rows of Q, without their weights.
Matrix basis_rows(const DesignRows& rows, const ColMatrix& to_basis,
                  const std::vector<Index>& chosen) {
  Matrix q(Index(chosen.size()), to_basis.cols());
  if (chosen.empty()) return q;
  const RowMultiplier multiplier(rows, to_basis);
  const auto keep = [&](Index at, const RowMultiplier::Product& row) { q.row(at) = row.matrix(); };
  rows.threads().for_each(
      Chunks(q.rows(), rows.cost() + rows.mean_size() * double(q.cols()), 64),
      [&] { return std::pair(DesignRows::Cursor(rows), RowMultiplier::Queue(multiplier)); },
      [&](auto& part, Index begin, Index end) {
        for (Index at = begin; at < end; ++at)
          part.second.push(part.first.read(chosen[at]), at, keep);
        part.second.flush(keep);
      });
  return q;
}

/// A root of Σ factor²·[line | 1]ᵀ·[line | 1], which is a weighted scatter matrix of the rows.
Matrix independent_rows_root(const DesignRows& rows, const DataView& x, const LinearModel& model,
                             Array factors) {
  const Index p = rows.cols();
  factors = factors.square();
  const WeightedData weighted(x, {factors.data(), factors.size()}, rows.threads());
  if (weighted.count() == 0) return Matrix(0, p + 1);
  const Moments moments = summarise(weighted);
  Moments::Totals totals = moments.totals();
  Centre& mean = totals.mean;
  mean.high = (mean.high - model.centre.high) + (mean.low - model.centre.low);
  mean.high += rows.offset().matrix();
  ColMatrix root = root_about_zero(reordered<ColMatrix>(moments.root()), totals);
  root.leftCols(p) *= rows.scale().matrix().asDiagonal();
  return reordered<Matrix>(root);
}

/// The positions of the rows for which keep(row) holds.
template <class Keep>
std::vector<Index> rows_where(Index n, const Keep& keep) {
  std::vector<Index> kept;
  for (Index i = 0; i < n; ++i) {
    if (keep(i)) kept.push_back(i);
  }
  return kept;
}

/// A model whose design is Q itself, with a zero column before it.
LinearModel model_of_basis(const LinearModel& model) {
  const Index k = 1 + model.design.rank;
  LinearModel on_basis;
  on_basis.centre = {Vector::Zero(k), Vector::Zero(k)};
  on_basis.design = {k, {}, Vector::Ones(k), Matrix::Identity(k, k)};
  on_basis.weight = model.weight;
  on_basis.has_intercept = false;
  return on_basis;
}

/// The errors of the intercept and the coefficients, from a root of their covariance.
Vector errors_from_root(const LinearModel& model, const Matrix& root) {
  Vector errors = column_lengths(root.transpose());
  for (Index j = 0; j < errors.size(); ++j) {
    if (std::isnan(root(j, 0))) errors[j] = kNaN;
  }
  if (model.design.ties_intercept && model.has_intercept) errors[0] = kNaN;
  for (const Index j : model.design.dependent) errors[1 + j] = kNaN;
  return errors;
}

bool has_errors(const LinearModel& model, Index target) {
  require_target(model, target);
  return has_inverse(model) && residual_degrees(model) > 0 && model.target_norms[target] > 0;
}

}  // namespace

Sandwich sandwich(const LinearModel& model, const DataView& x, const Residuals& r,
                  const ErrorOptions& options) {
  FittedRows fitted(model, x, r, options);
  const Index n = x.rows(), p = x.cols(), k = 1 + model.design.rank;
  const double count = double(model.count), degrees = double(residual_degrees(model));
  const ErrorType type = options.type;
  Sandwich result;
  result.parts = model.count;
  ClusterCount clusters;
  double correction = type == ErrorType::hc1 ? count / degrees : 1;
  if (type == ErrorType::cluster) {
    clusters = count_clusters(options.clusters, r);
    result.parts = clusters.in_use;
    correction = double(result.parts) / double(result.parts - 1) * (count - 1) / degrees;
  } else if (type == ErrorType::hac) {
    result.parts = ceil_div(model.count, equivalent_run(model, options.lags));
    correction = 1 / double(options.lags + 1);
  }

  // A row's factor is w·residual, in a unit that makes it about 1. The residual of a pinned row is
  // zero, and what was computed is rounding.
  result.tolerance = leverage_tolerance(model);
  const double norm = model.residual_norms[r.target];
  const double unit = norm > 0 ? unit_for(norm) : 1, per_weight = unit_for(std::sqrt(model.weight));
  auto factors = unwritten<Array>(n, 1);
  for (Index i = 0; i < n; ++i) {
    const double slack = 1 - r.leverages[i];
    const bool pinned = r.counts(i) && slack < result.tolerance;
    if (pinned) result.pinned_rows.push_back(i);
    factors[i] = r.counts(i) && !pinned ? r.weight(i) * per_weight * (r.values[i] * unit) : 0;
    if (factors[i] != 0 && type == ErrorType::hc2) factors[i] /= std::sqrt(slack);
    if (factors[i] != 0 && type == ErrorType::hc3) factors[i] /= slack;
  }
  const ColMatrix to_basis = fitted.rows.to_basis(model);
  result.pinned = basis_rows(fitted.rows, to_basis, result.pinned_rows);
  for (Index at = 0; at < result.pinned.rows(); ++at)
    result.pinned.row(at) *= std::sqrt(r.weight(result.pinned_rows[at]));

  const auto root_of = [&](const DesignRows& rows, const DataView& view, const LinearModel& of) {
    if (type == ErrorType::cluster)
      return cluster_sums_root(rows, factors, options.clusters, clusters.end);
    if (type != ErrorType::hac) return independent_rows_root(rows, view, of, std::move(factors));
    const auto order = rows_where(n, [&](Index i) { return r.counts(i); });
    return window_sums_root(rows, factors, order, options.lags + 1);
  };
  ColMatrix root;
  // For a few components of many columns, Q is smaller than the p × p matrices would be.
  if (2 * k < p && double(n) * double(k) < 3 * square(double(p))) {
    const Matrix q = basis_rows(fitted.rows, to_basis, rows_where(n, [](Index) { return true; }));
    const WeightedData data = WeightedData::of_every_row(q, fitted.threads);
    const LinearModel on_basis = model_of_basis(model);
    root = root_of(DesignRows(data, on_basis), q, on_basis).leftCols(k);
  } else {
    root = inner_product(root_of(fitted.rows, x, model).transpose(), to_basis, fitted.threads);
  }
  if (root.rows() == 0) root = ColMatrix(ColMatrix::Zero(1, k));
  result.root = root.transpose() * (std::sqrt(correction) / per_weight) / unit;
  return result;
}

Matrix Sandwich::covariance_root(const Matrix& estimates, const Options& options) const {
  if (estimates.cols() != root.rows())
    throw InvalidInput(text("the estimates must have ", root.rows(), " columns"));
  Threads threads(options);
  // A row-major matrix is its own transpose in column-major order.
  const ColMatrix transposed = product(root.transpose(), estimates.transpose(), threads);
  Matrix result = transposed.transpose();
  if (pinned.rows() == 0) return result;
  const Array moved =
      column_lengths(inner_product(pinned.transpose(), estimates.transpose(), threads));
  const Array lengths = column_lengths(estimates.transpose());
  for (Index j = 0; j < result.rows(); ++j) {
    if (moved[j] > std::sqrt(tolerance) * lengths[j]) result.row(j).setConstant(kNaN);
  }
  return result;
}

// No row has a larger share of any estimate than its leverage. So rows are drawn with chances in
// proportion to that, and each stands for 1 / chance of them (Horvitz and Thompson).
Vector effective_parts(const LinearModel& model, const DataView& x, const Residuals& r,
                       const Matrix& estimates, const ErrorOptions& options) {
  FittedRows fitted(model, x, r, options);
  const DesignRows& rows = fitted.rows;
  const Index k = estimates.rows(), basis_size = 1 + model.design.rank;
  if (estimates.cols() != basis_size)
    throw InvalidInput(text("the estimates must have ", basis_size, " columns"));
  const bool clustered = options.type == ErrorType::cluster;
  if (clustered) count_clusters(options.clusters, r);
  const Index run = options.type == ErrorType::hac ? equivalent_run(model, options.lags) : 1;

  struct Drawn {
    Index part, row;
    double chance;
  };
  std::vector<Drawn> drawn;
  const double rate = std::max(kSampledRows / double(basis_size), kSampledPerColumn);
  const bool all = double(model.count) <= rate * double(basis_size);
  Random random(0);
  for (Index i = 0, position = 0; i < x.rows(); ++i) {
    if (!r.counts(i)) continue;
    const double chance = all ? 1 : std::min(1.0, rate * r.leverages[i]);
    if (double(random() >> 11) * 0x1p-53 < chance)
      drawn.push_back({clustered ? options.clusters[i] : position / run, i, chance});
    ++position;
  }
  std::stable_sort(drawn.begin(), drawn.end(),
                   [](const Drawn& a, const Drawn& b) { return a.part < b.part; });
  const auto ends_part = [&](Index at) {
    return at + 1 == Index(drawn.size()) || drawn[at + 1].part != drawn[at].part;
  };
  const auto next_start = [&](Index at) {
    while (at > 0 && !ends_part(at - 1)) ++at;
    return at;
  };

  const ColMatrix directions =
      estimates.transpose() *
      reciprocal(column_lengths(estimates.transpose())).matrix().asDiagonal();
  const RowMultiplier multiplier(rows, product(rows.to_basis(model), directions, fitted.threads));
  struct Part {
    DesignRows::Cursor cursor;
    RowMultiplier::Queue queue;
    Array share;           // γ of the part so far
    Eigen::ArrayX2d sums;  // Σγ and Σγ²
  };
  Eigen::ArrayX2d sums = Eigen::ArrayX2d::Zero(k, 2);
  fitted.threads.reduce(
      Chunks(Index(drawn.size()), rows.cost() + (rows.mean_size() + kReadCost) * double(k), 64),
      [&] {
        return Part{DesignRows::Cursor(rows, false), RowMultiplier::Queue(multiplier),
                    Array::Zero(k), Eigen::ArrayX2d::Zero(k, 2)};
      },
      [&](Part& part, Index begin, Index end) {
        const auto add = [&](Index at, const RowMultiplier::Product& a) {
          const Drawn& row = drawn[at];
          const auto own = a.square() * (r.weight(row.row) / row.chance);
          // The square of a sampled sum is too large by the variance of the sampling.
          if (row.chance < 1) part.sums.col(1) -= own.square() * (1 - row.chance);
          part.share += own;
          if (!ends_part(at)) return;
          part.sums.col(0) += part.share, part.sums.col(1) += part.share.square();
          part.share.setZero();
        };
        for (Index at = next_start(begin), last = next_start(end); at < last; ++at)
          part.queue.push(part.cursor.read(drawn[at].row), at, add);
        part.queue.flush(add);
      },
      [&](Part& part) { drain(part.sums, sums); });
  return (sums.col(1) > 0).select(sums.col(0).square() / sums.col(1), kInfinity).matrix();
}

Matrix estimates_root(const LinearModel& model) {
  const Matrix& inverse = model.design.inverse_root;
  Matrix root = Matrix::Zero(1 + inverse.rows(), 1 + inverse.cols());
  root(0, 0) = constant_entry(model);
  for (Index j = 0; j < inverse.rows(); ++j)
    root.row(0).tail(inverse.cols()) -= model.centre.high[j] * inverse.row(j);
  root.bottomRightCorner(inverse.rows(), inverse.cols()) = inverse;
  return root;
}

Vector standard_errors(const LinearModel& model, Index target) {
  if (!has_errors(model, target)) return Vector::Constant(1 + model.coefficients.cols(), kNaN);
  const double sigma = model.residual_norms[target] / std::sqrt(double(residual_degrees(model)));
  return sigma * errors_from_root(model, estimates_root(model));
}

Vector standard_errors(const LinearModel& model, const DataView& x, const DataView& y,
                       const ErrorOptions& options, Weights weights) {
  const Residuals r = residuals(model, x, y, true, options, weights);
  if (!has_errors(model, options.target)) return standard_errors(model, options.target);
  const Sandwich robust = sandwich(model, x, r, options);
  return errors_from_root(model, robust.covariance_root(estimates_root(model), options));
}

}  // namespace pcakit
