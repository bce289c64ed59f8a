#include "regression/column_basis.hpp"

#include <numeric>

#include "accuracy/rounding.hpp"
#include "linalg/cholesky_qr.hpp"
#include "linalg/products.hpp"
#include "linalg/qr.hpp"
#include "moments/summarise.hpp"
#include "moments/targets.hpp"
#include "pca/whole_spectrum.hpp"

namespace pcakit {
namespace {

constexpr double kArithmeticNoise = 16 * kEpsilon;
constexpr Index kBlock = 24;
/// A dependence among more columns than this is not fitted again on those columns alone.
constexpr Index kMostRefitted = 64;
/// A shorter solution may have this many times the rounding of the basic one.
constexpr double kMostMoved = 100;
/// Terms this many times longer than y still leave eight digits of its residual.
constexpr double kMostVouchedFor = 1e7;

/// The first p columns of a triangular factor, in the order in which it took them as pivots.
std::vector<Index> pivot_order(const ColMatrix& root, Index p) {
  std::vector<std::tuple<Index, double, Index>> keys;
  for (Index j = 0; j < p; ++j) {
    const Index depth = depth_of(root.col(j));
    keys.emplace_back(depth, depth ? -std::abs(root(depth - 1, j)) : 0, j);
  }
  std::sort(keys.begin(), keys.end());
  std::vector<Index> order;
  for (const auto& key : keys) order.push_back(std::get<2>(key));
  return order;
}

std::vector<Index> up_to(std::size_t count) {
  std::vector<Index> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace

ColumnBasis::ColumnBasis(const Moments& moments, Index targets, bool centred, Threads& threads)
    : threads_(threads),
      totals_(moments.totals()),
      p_(moments.cols() - targets),
      targets_(targets),
      centred_(centred),
      given_(reordered<ColMatrix>(moments.root())) {
  const Array spreads = column_lengths(given_);
  given_.array().rowwise() *= reciprocal(spreads).transpose();
  const bool triangular = is_triangular(given_);
  if (!triangular && totals_.targets > 0) {
    given_ = reordered<ColMatrix>(factor_with_targets(given_, totals_.targets, threads));
  } else if (!triangular) {
    const PlainMatrix stacked(given_, threads);
    given_ = triangular_factor(*stacked, stacked->scatter(Precision::full).matrix);
  }
  const std::vector<Index> order = pivot_order(given_, p_);

  const Rounding rounding(totals_, spreads, p_, centred);
  norms_ = rounding.lengths();
  given_.array().rowwise() *= (norms_ > 0).select(spreads / norms_, 0.0).transpose();
  if (!centred) {
    given_ = root_about_zero(given_ * norms_.matrix().asDiagonal(), totals_);
    given_.leftCols(norms_.size()) *= reciprocal(norms_).matrix().asDiagonal();
    given_(0, norms_.size()) = 1;
  }

  rounding.rank([&](Array errors) {
    errors_ = std::move(errors);
    if (split(order, std::nullopt)) return rank();
    // Some singular values lie near the rounding. Count them, and take the columns that stand
    // clearest of it.
    const auto x = given_.leftCols(p_);
    const Index count = ErrorSpectrum(WeightedData::derived(x, threads), errors_).rank();
    split(PivotedQr(x * errors_.inverse().matrix().asDiagonal(), count, threads).columns(), count);
    return rank();
  });
}

// Let ρ be a column's distance from the basis so far, over the error of that combination. The
// smallest singular value of the basis, in units of the errors, is above 1 if Σ ρ⁻² < 1 over its
// columns. The others add none that is above 1 if their distances, over their own errors, have
// squares that sum to under 1.
bool ColumnBasis::split(const std::vector<Index>& order, std::optional<Index> forced) {
  const Index most = std::min(p_, given_.rows());
  root_ = given_;
  inverse_ = zeros<ColMatrix>(most, most);
  row_squares_ = Array::Zero(most);
  relations_ = {{}, {}, ColMatrix(most, p_)};
  exact_.clear();
  Array basis_errors(most);
  double taken = 0, left_out = 0;
  for (const Range block : Tiling{{0, p_}, kBlock}) {
    const ColMatrix known = coefficients_so_far(&order[block.begin], block.size());
    for (Index position = block.begin; position < block.end; ++position) {
      const Index j = order[position], r = rank(), added = r - known.rows();
      if (norms_[j] == 0) continue;
      threads_.monitor.checkpoint(double(position) / double(p_));
      const auto column = root_.col(j);
      Array w = inverse().rightCols(added) * column.segment(known.rows(), added);
      w.head(known.rows()) += known.col(position - block.begin).array();
      const double left = column.tail(column.size() - r).norm();
      const double clearance =
          square(left) / (square(errors_[j]) + (w * basis_errors.head(r)).square().sum());
      if (forced ? r < *forced && left > 0 : clearance > 1) {
        taken += 1 / clearance, basis_errors[r] = errors_[j];
        add_to_basis(order, position, w, left);
      } else {
        left_out += square(left / errors_[j]);
        add_relation(j, w, left);
      }
      if (!forced && (taken >= 1 || left_out >= 1)) return false;
    }
  }
  ColMatrix& coefficients = relations_.coefficients;
  coefficients = ColMatrix(coefficients.topLeftCorner(rank(), Index(relations_.others.size())));
  return true;
}

ColMatrix ColumnBasis::coefficients_so_far(const Index* columns, Index count) const {
  const Index r = rank();
  ColMatrix tops(r, count), coefficients(r, count);
  for (Index i = 0; i < count; ++i) tops.col(i) = root_.col(columns[i]).head(r);
  threads_.for_each(Chunks(r, double(r * count / 2), kBlock), [&](Index begin, Index end) {
    coefficients.middleRows(begin, end - begin).noalias() =
        inverse_.block(begin, begin, end - begin, r - begin) * tops.bottomRows(r - begin);
  });
  return coefficients;
}

void ColumnBasis::add_to_basis(const std::vector<Index>& order, Index position, const Array& w,
                               double left) {
  const Index j = order[position], r = rank();
  auto below = root_.col(j).segment(r, depth_of(root_.col(j)) - r);
  // The root is a staircase as a rule, so this Householder reflection spans few rows.
  if (below.size() > 1) {
    Eigen::VectorXd normal = below;
    const double diagonal = -std::copysign(left, below[0]);
    normal[0] -= diagonal;
    normal *= std::sqrt(2.0) / normal.norm();
    for (Index later = position + 1; later < root_.cols(); ++later) {
      auto part = root_.col(later < p_ ? order[later] : later).segment(r, normal.size());
      part -= normal.dot(part) * normal;
    }
    below.setZero();
    below[0] = diagonal;
  }
  inverse_.col(r).head(r) = -w / below[0];
  inverse_(r, r) = 1 / below[0];
  row_squares_.head(r + 1) += inverse_.col(r).head(r + 1).array().square();
  relations_.basis.push_back(j);
}

// A coefficient that rounding could have made is no part of the dependence. In an ill-conditioned
// basis each of several may be in doubt although together they are needed. Then only those go that
// are too small to matter.
void ColumnBasis::add_relation(Index j, const Array& w, double left) {
  // What is left of the column shows how much rounding there really was.
  const double noise = 4 * left + kArithmeticNoise * std::sqrt(1 + w.square().sum());
  const Array is_clear = (w.abs() > noise * row_squares_.head(rank()).sqrt()).cast<double>();
  const std::optional<Array> exact = pruned(j, w, is_clear, noise);
  const Array kept = exact ? *exact : Array((w.abs() > noise).select(w, 0.0));

  const Index number = Index(relations_.others.size());
  auto relation = relations_.coefficients.col(number);
  relation.setZero();
  for (Index i = 0; i < rank(); ++i) {
    if (kept[i] != 0) relation[i] = kept[i] * (norms_[j] / norms_[relations_.basis[i]]);
  }
  relations_.others.push_back(j);
  if (exact) exact_.push_back(number);
}

std::optional<Array> ColumnBasis::pruned(Index j, const Array& w, const Array& is_clear,
                                         double noise) const {
  const Index r = rank();
  const std::vector<Index>& basis = relations_.basis;
  Array kept = w * is_clear;
  const auto holds = [&] {
    const Array change = w - kept;
    const double allowed = noise + errors_[j];
    if (change.abs().sum() <= allowed) return true;  // since the columns have length 1
    Eigen::VectorXd moved = Eigen::VectorXd::Zero(r);
    for (Index i = 0; i < r; ++i) moved.head(i + 1) += change[i] * root_.col(basis[i]).head(i + 1);
    return moved.norm() <= allowed;
  };
  if (holds()) return kept;

  std::vector<Index> members;
  for (Index i = 0; i < r; ++i) {
    if (kept[i] != 0) members.push_back(i);
  }
  const Index count = Index(members.size());
  if (count == 0 || count > kMostRefitted) return std::nullopt;
  ColMatrix columns(r, count);
  for (Index i = 0; i < count; ++i) columns.col(i) = root_.col(basis[members[i]]).head(r);
  kept(members) =
      PivotedQr(columns, count, threads_).least_squares(root_.col(j).head(r)).col(0).array();
  return holds() ? std::optional(kept) : std::nullopt;
}

ColMatrix ColumnBasis::in_data_units(const MatrixRef& on_basis) const {
  const std::vector<Index>& basis = relations_.basis;
  auto result = zeros<ColMatrix>(p_, on_basis.cols());
  const Array units = norms_(basis).inverse();
  for (Index j = 0; j < result.cols(); ++j) result.col(j)(basis) = on_basis.col(j).array() * units;
  return result;
}

Matrix ColumnBasis::basic_solution() const {
  const std::vector<Index>& basis = relations_.basis;
  ColMatrix triangle(rank(), rank());
  for (Index i = 0; i < rank(); ++i) triangle.col(i) = root_.col(basis[i]).head(rank());
  auto solution = unwritten<Matrix>(targets_, p_);
  const Chunks chunks(targets_, double(rank() * rank() / 2 + kReadCost * p_), 32);
  threads_.for_each(chunks, [&](Index begin, Index end) {
    ColMatrix scaled = root_.block(0, p_ + begin, rank(), end - begin);
    if (rank() > 0) triangle.triangularView<Eigen::Upper>().solveInPlace(scaled);
    scaled *= norms_.segment(p_ + begin, end - begin).matrix().asDiagonal();
    solution.middleRows(begin, end - begin) = in_data_units(scaled).transpose();
  });
  return solution;
}

ColMatrix ColumnBasis::solve_normal(const ColMatrix& gradient) const {
  const std::vector<Index>& basis = relations_.basis;
  ColMatrix scaled(rank(), gradient.cols());
  for (Index i = 0; i < rank(); ++i) scaled.row(i) = gradient.row(basis[i]) / norms_[basis[i]];
  return in_data_units(product(inverse(), inner_product(inverse(), scaled, threads_), threads_));
}

// A relation holds only to within rounding, which large coefficients magnify. So each shorter
// solution is held to the residual that the factor promises: first with the exact relations alone,
// and then with all.
bool ColumnBasis::shorten(LinearModel& model) const {
  if (relations_.others.empty()) return false;
  const Array norms = norms_.head(p_), errors = (norms > 0).select(errors_, 0.0);
  const Array least = model.residual_norms.array() * reciprocal(target_norms());
  const ColMatrix basic = model.coefficients.transpose();
  const auto scaled = [&](const ColMatrix& beta) -> ColMatrix {
    return norms.matrix().asDiagonal() * beta * reciprocal(target_norms()).matrix().asDiagonal();
  };
  // A shorter solution may move the weight onto the coarsest of the dependent columns.
  const Array sizes = column_lengths(scaled(basic)),
              rounding = kMostMoved * errors.maxCoeff() * sizes;

  bool changed = false;
  const auto attempt = [&](const std::vector<Index>& kept) {
    const ColMatrix beta = relations_.select(kept).shortest(basic, threads_),
                    unit_beta = scaled(beta);
    const Array residuals = column_lengths(given_.middleCols(p_, targets_) -
                                           product(given_.leftCols(p_), unit_beta, threads_));
    for (Index t = 0; t < targets_; ++t) {
      // The factor has errors of its own, so it cannot vouch for much larger coefficients.
      const double size = unit_beta.col(t).norm();
      if (size > std::max(2 * sizes[t], kMostVouchedFor)) continue;
      if (!fits_as_well(residuals[t], least[t], rounding[t])) continue;
      const bool differs = std::abs(residuals[t] - least[t]) > kArithmeticNoise * size;
      model.coefficients.row(t) = beta.col(t);
      model.residual_norms[t] = (differs ? residuals[t] : least[t]) * norms_[p_ + t];
      changed = true;
    }
  };
  if (!exact_.empty()) attempt(exact_);
  if (exact_.size() < relations_.others.size()) attempt(up_to(relations_.others.size()));
  return changed;
}

Array ColumnBasis::residual_norms() const {
  return column_lengths(root_.block(rank(), p_, root_.rows() - rank(), targets_)) * target_norms();
}

bool ColumnBasis::spans_constant() const {
  if (centred_) return true;
  const auto constant = root_.col(root_.cols() - 1);
  const Array w = inverse() * constant.head(rank());
  const double rounding = (w * errors_(relations_.basis)).matrix().norm();
  return fits_as_well(constant.tail(constant.size() - rank()).norm(), 0, rounding);
}

Design ColumnBasis::design() const {
  Design design{rank(), {}, norms_.head(p_), reordered<Matrix>(in_data_units(inverse()))};
  if (rank() == p_) return design;
  const auto [basis, others, coefficients] = relations_.select(up_to(relations_.others.size()));
  design.dependent = others;
  design.dependent.insert(design.dependent.end(), basis.begin(), basis.end());
  ColMatrix null = ColMatrix::Zero(p_, coefficients.cols());
  for (Index d = 0; d < null.cols(); ++d) {
    null.col(d)(basis) = -coefficients.col(d).array() * norms_(basis) / norms_[others[d]];
    null(others[d], d) = 1;
  }
  describe_null_space(null, errors_, totals_, centred_, design);
  return design;
}

}  // namespace pcakit
