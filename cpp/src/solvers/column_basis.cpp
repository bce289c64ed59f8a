#include "solvers/column_basis.hpp"

#include <Eigen/QR>
#include <numeric>

#include "algebra/cholesky.hpp"
#include "algebra/products.hpp"
#include "data/rounding.hpp"
#include "solvers/factor.hpp"

namespace pcakit {
namespace {

constexpr double kArithmeticNoise = 16 * kEpsilon;
constexpr Index kBlock = 24;

/// How many entries of a column there are, up to the last that is not zero.
Index depth_of(const Dense& m, Index col) {
  Index depth = m.rows();
  while (depth > 0 && m(depth - 1, col) == 0) --depth;
  return depth;
}

/// The first p columns in the order in which a triangular factor took them as pivots, if it is one.
std::optional<std::vector<Index>> pivot_order(const Dense& root, Index p) {
  std::vector<std::tuple<Index, double, Index>> keys;
  std::vector<bool> has_pivot(root.rows() + 1, false);
  for (Index j = 0; j < root.cols(); ++j) {
    const Index depth = depth_of(root, j);
    has_pivot[depth] = true;
    if (j < p) keys.emplace_back(depth, depth ? -std::abs(root(depth - 1, j)) : 0, j);
  }
  if (std::count(has_pivot.begin() + 1, has_pivot.end(), false) > 0) return std::nullopt;
  std::sort(keys.begin(), keys.end());
  std::vector<Index> order;
  for (const auto& key : keys) order.push_back(std::get<2>(key));
  return order;
}

Array lengths(const Dense& m) {
  Array norms = Array::Zero(m.cols());
  for (Index j = 0; m.rows() > 0 && j < m.cols(); ++j) {
    norms[j] = m.col(j).norm();
    if (!(norms[j] > 1e-100 && norms[j] < 1e100)) norms[j] = m.col(j).blueNorm();
  }
  return norms;
}

}  // namespace

ColumnBasis::ColumnBasis(const Moments& moments, Index targets, bool centred, Team& team)
    : team_(team),
      p_(moments.cols() - targets),
      targets_(targets),
      root_(reordered<Dense>(moments.root())) {
  norms_ = lengths(root_);
  root_.array().rowwise() *= reciprocal(norms_).transpose();
  auto order = pivot_order(root_, p_);
  if (!order) {
    const MatrixOperand stacked(root_, team);
    root_ = triangular_factor(*stacked, stacked->scatter(Precision::full).matrix);
    order = pivot_order(root_, p_);
  }

  const Moments::Totals& totals = moments.totals();
  level_ = std::sqrt(totals.weight) * totals.mean.high.array();
  const Array spreads = norms_;
  if (!centred) {  // XᵀX = scatter + W·μ·μᵀ: one more row, on top where it keeps the staircase
    Dense taller(root_.rows() + 1, root_.cols());
    taller << level_.matrix().transpose(), root_ * norms_.matrix().asDiagonal();
    norms_ = lengths(taller);
    root_ = Dense(taller * reciprocal(norms_).matrix().asDiagonal());
  }
  double noisy_weight = -1;
  const auto update_noise = [&] {
    const double weight = rounded_weight(totals, {centred, rank()});
    if (std::exchange(noisy_weight, weight) == weight) return;
    noise_ = InputRounding(totals, spreads, {centred, rank()}).lengths * reciprocal(norms_) +
             kArithmeticNoise;
    basis_noise_.head(rank()) = noise_(basis_);
  };
  update_noise();
  for (Index j = 0; j < norms_.size(); ++j) {
    if (noise_[j] < 1 && norms_[j] > 0) continue;
    norms_[j] = 0;
    root_.col(j).setZero();
  }

  const Index most = std::min(p_, root_.rows());
  inverse_ = zeros<Dense>(most, most);
  row_squares_ = basis_noise_ = Array::Zero(most);
  relations_.resize(most, p_);
  for (const Range block : Tiling{{0, p_}, kBlock}) {
    team.checkpoint(double(block.begin) / double(p_));
    const Dense known = coefficients_so_far(&(*order)[block.begin], block.size());
    for (Index i = 0; i < block.size(); ++i) {
      update_noise();
      consider(block.begin + i, *order, known.col(i));
    }
  }
  relations_.conservativeResize(rank(), Index(others_.size()));
}

Dense ColumnBasis::coefficients_so_far(const Index* columns, Index count) const {
  const Index r = rank();
  Dense tops(r, count), coefficients(r, count);
  for (Index i = 0; i < count; ++i) tops.col(i) = root_.col(columns[i]).head(r);
  team_.for_each(Chunks(r, double(r * count / 2), kBlock), [&](Index begin, Index end) {
    coefficients.middleRows(begin, end - begin).noalias() =
        inverse_.block(begin, begin, end - begin, r - begin) * tops.bottomRows(r - begin);
  });
  return coefficients;
}

void ColumnBasis::consider(Index position, const std::vector<Index>& order,
                           const Eigen::Ref<const Eigen::VectorXd>& known) {
  const Index j = order[position], r = rank(), added = r - known.size();
  if (norms_[j] == 0) return;
  auto below = root_.col(j).segment(r, std::max<Index>(depth_of(root_, j) - r, 0));
  Eigen::VectorXd w = inverse().rightCols(added) * root_.col(j).segment(known.size(), added);
  w.head(known.size()) += known;
  double noise = square(noise_[j]);
  noise += (w.array() * basis_noise_.head(r)).square().sum();
  if (below.squaredNorm() <= noise) {
    // What is left of the column shows how much rounding there really was.
    return add_relation(j, w, 4 * below.norm() + kArithmeticNoise * std::sqrt(1 + w.squaredNorm()));
  }

  // The root is a staircase already, so this Householder reflection spans few rows.
  if (below.size() > 1) {
    Eigen::VectorXd normal = below;
    const double diagonal = -std::copysign(below.norm(), below[0]);
    normal[0] -= diagonal;
    normal *= std::sqrt(2.0) / normal.norm();
    const auto reflect = [&](Index col) {
      auto part = root_.col(col).segment(r, normal.size());
      part -= normal.dot(part) * normal;
    };
    for (Index later = position + 1; later < p_; ++later) reflect(order[later]);
    for (Index target = p_; target < root_.cols(); ++target) reflect(target);
    below.setZero();
    below[0] = diagonal;
  }
  inverse_.col(r).head(r) = -w / below[0];
  inverse_(r, r) = 1 / below[0];
  row_squares_.head(r + 1) += inverse_.col(r).head(r + 1).array().square();
  basis_noise_[r] = noise_[j];
  basis_.push_back(j);
}

void ColumnBasis::add_relation(Index j, const Array& w, double noise) {
  // A coefficient that rounding could have made is no part of the dependence.
  const Array doubt = noise * row_squares_.head(rank()).sqrt();
  const bool any_clear = (w.abs() > doubt).any();
  auto relation = relations_.col(Index(others_.size()));
  relation.setZero();
  for (Index i = 0; i < rank(); ++i) {
    if (std::abs(w[i]) > doubt[i] || !any_clear)
      relation[i] = w[i] * (norms_[j] / norms_[basis_[i]]);
  }
  others_.push_back(j);
}

std::vector<Index> ColumnBasis::tied_basis() const {
  std::vector<Index> tied;
  for (Index i = 0; i < rank() && !others_.empty(); ++i) {
    if (!relations_.row(i).isZero(0)) tied.push_back(i);
  }
  return tied;
}

Dense ColumnBasis::in_data_units(const DenseRef& on_basis) const {
  auto result = zeros<Dense>(p_, on_basis.cols());
  const Array units = norms_(basis_).inverse();
  for (Index j = 0; j < result.cols(); ++j) result.col(j)(basis_) = on_basis.col(j).array() * units;
  return result;
}

Dense ColumnBasis::basic_solution() const {
  Dense scaled = root_.topRightCorner(rank(), targets_);
  for (Index i = rank(); i-- > 0;) {  // back substitution
    const auto column = root_.col(basis_[i]);
    scaled.row(i) /= column[i];
    scaled.topRows(i).noalias() -= column.head(i) * scaled.row(i);
  }
  return in_data_units(scaled * target_norms().matrix().asDiagonal());
}

Dense ColumnBasis::solve_normal(const Dense& gradient) const {
  Dense scaled(rank(), gradient.cols());
  for (Index i = 0; i < rank(); ++i) scaled.row(i) = gradient.row(basis_[i]) / norms_[basis_[i]];
  return in_data_units(product(inverse(), inner_product(inverse(), scaled, team_), team_));
}

Dense ColumnBasis::minimum_norm(Dense basic) const {
  // Every solution has β[basis] + W·β[others] = basic[basis], or M·β = c. The shortest is
  // Q·R⁻ᵀ·c, where Mᵀ = Q·R. Columns outside any dependence keep their coefficients as they are.
  const std::vector<Index> tied = tied_basis();
  if (tied.empty()) return basic;
  const Index r = Index(tied.size()), d = relations_.cols();
  Dense m = Dense::Identity(r + d, r), c(r, basic.cols());
  std::vector<Index> columns;
  for (Index i = 0; i < r; ++i) {
    m.col(i).tail(d) = relations_.row(tied[i]);
    c.row(i) = basic.row(basis_[tied[i]]);
    columns.push_back(basis_[tied[i]]);
  }
  columns.insert(columns.end(), others_.begin(), others_.end());

  // Householder QR of rows that differ in scale is accurate with the largest first.
  std::vector<Index> rows(r + d);
  std::iota(rows.begin(), rows.end(), 0);
  const Array size = m.cwiseAbs().rowwise().maxCoeff();
  std::stable_sort(rows.begin(), rows.end(), [&](Index a, Index b) { return size[a] > size[b]; });
  Dense sorted(r + d, r);
  for (Index i = 0; i < r + d; ++i) sorted.row(i) = m.row(rows[i]);
  const Eigen::ColPivHouseholderQR<Dense> qr(sorted);
  const auto solve = [&](const Dense& right) {
    Dense beta = Dense::Zero(r + d, right.cols());
    beta.topRows(r) =
        solve_upper_transposed(qr.matrixQR().topRows(r), qr.colsPermutation().transpose() * right);
    beta.applyOnTheLeft(qr.householderQ());
    return beta;
  };
  // Q leaves the same error in every coefficient, which a column of large units magnifies.
  const Array units = norms_(std::vector<Index>(columns.begin(), columns.begin() + r));
  const auto largest = [&](const Dense& b) -> Array {
    return (b.array().abs().colwise() * units).colwise().maxCoeff().transpose();
  };
  Dense shortest = solve(c);
  for (int step = 0; step < 4; ++step) {
    const Dense left = c - inner_product(sorted, shortest, team_);
    if ((largest(left) <= kArithmeticNoise * largest(c)).all()) break;
    shortest += solve(left);
  }

  for (Index i = 0; i < r + d; ++i) basic.row(columns[rows[i]]) = shortest.row(i);
  return basic;
}

Array ColumnBasis::residual_norms() const {
  return lengths(root_.bottomRightCorner(root_.rows() - rank(), targets_)) * target_norms();
}

Design ColumnBasis::design() const {
  Design design{rank(), others_, norms_.head(p_),
                reordered<Matrix>(minimum_norm(in_data_units(inverse())))};
  for (const Index i : tied_basis()) design.dependent.push_back(basis_[i]);
  for (Index j = 0; j < p_; ++j) {
    if (norms_[j] > 0) continue;
    design.dependent.push_back(j);
    design.ties_intercept |= level_[j] != 0;
  }
  // A relation among the centred columns holds for the columns themselves if it fits their means.
  for (Index d = 0; d < relations_.cols(); ++d) {
    const Array terms = relations_.col(d).array() * level_(basis_);
    const double gap = std::abs(level_[others_[d]] - terms.sum());
    design.ties_intercept |= gap > 1e-6 * (norms_[others_[d]] + terms.abs().sum());
  }
  std::sort(design.dependent.begin(), design.dependent.end());
  return design;
}

}  // namespace pcakit
