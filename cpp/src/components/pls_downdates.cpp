// PLS without each row in turn.
//
// Let the weighted scores be U·Σ, for an orthonormal U, and let e be the row's indicator, centred
// and of length 1. Leaving the row out and centring again is projecting e out of every column. With
// e = U·u + s·e⊥, the basis (U, e⊥) turns that into a problem of r + 1 rows: the matrix [Σ; 0] and
// the targets [UᵀY; e⊥ᵀY], less their parts along (u, s). Here u = Σ⁻¹·z, and s² = 1 − ‖u‖².
#include "accuracy/rounding.hpp"
#include "components/downdates.hpp"
#include "components/nipals.hpp"

namespace pcakit {
namespace {

/// If no more than this is left of e outside the scores, the fold has one direction fewer.
constexpr double kWithinTheScores = 1e-11;

/// The matrix of one fold. Its columns are the scores, or else those of X, each times a factor.
class FoldMatrix final : public PlsMatrix {
 public:
  /// `root` is Σ·V if the columns are those of X, and is otherwise empty.
  FoldMatrix(const Array& singular, const ColMatrix& root, const Eigen::VectorXd& indicator,
             const Array& factors, const Array& lengths)
      : singular_(singular), root_(root), e_(indicator), factors_(factors), lengths_(lengths) {}

  ColMatrix times(const ColMatrix& w) const override {
    ColMatrix image = ColMatrix::Zero(e_.size(), 1);
    auto top = image.col(0).head(singular_.size());
    if (root_.size() > 0) {
      top.noalias() = root_ * Eigen::VectorXd(factors_ * w.col(0).array());
    } else {
      top = singular_ * w.col(0).array();
    }
    return without_row(std::move(image));
  }

  ColMatrix transposed_times(const ColMatrix& y) const override {
    const ColMatrix rest = without_row(y);
    ColMatrix image(lengths_.size(), y.cols());
    for (Index c = 0; c < y.cols(); ++c) {
      const auto top = rest.col(c).head(singular_.size());
      if (root_.size() > 0) {
        image.col(c).noalias() = root_.transpose() * top;
        image.col(c).array() *= factors_;
      } else {
        image.col(c) = singular_ * top.array();
      }
    }
    return image;
  }

  const Array& lengths() const override { return lengths_; }

  /// The components that are only the data's rounding were left out of the scores.
  bool is_rounding(const Array& direction, double, Index) const override {
    return !(Rounding::kResolution * (lengths_ * direction).matrix().norm() < 1);
  }

  ColMatrix without_row(ColMatrix m) const {
    for (auto column : m.colwise()) column -= e_.dot(column) * e_;
    return m;
  }

 private:
  const Array& singular_;
  const ColMatrix& root_;
  const Eigen::VectorXd& e_;
  const Array &factors_, &lengths_;
};

class PlsDowndates {
 public:
  PlsDowndates(const AllRows& all, const Matrix& axes)
      : all_(all),
        singular_(all.squares.sqrt()),
        effects_(singular_.inverse().matrix().asDiagonal() * all.products),
        root_(singular_.head(axes.rows()).matrix().asDiagonal() * axes),
        lengths_(axes.size() > 0 ? column_lengths(root_) : singular_) {}

  bool solve(Index i, Index k, LeaveOneOut& out, Threads& threads) const {
    if (k == 0) return true;
    const Index r = singular_.size(), t = effects_.cols();
    Eigen::VectorXd own = all_.unit * all_.scores.row(i).transpose(), e(r + 1);
    e << all_.root_weight(i) * own.array() / singular_, 0;
    if (!keeps_enough(1 - square(e.cwiseAbs().maxCoeff()))) return false;
    ColMatrix y = ColMatrix::Zero(r + 1, t);
    y.topRows(r) = effects_;
    if (const double left = 1 - e.squaredNorm(); keeps_enough(left)) {
      e[r] = std::sqrt(left);
      y.row(r) = (all_.root_weight(i) * all_.targets.row(i) - e.transpose().lazyProduct(y)) / e[r];
    } else if (is_within_scores(i, e.head(r))) {
      e.normalize();
    } else {
      return false;
    }

    // A column's squares fall by those of the row, and its factor gives it back its length.
    Array shrinkage, factors;
    if (root_.size() > 0) {
      const Eigen::VectorXd cells = root_.transpose() * e.head(r);
      const Array kept = 1 - (cells.array() * reciprocal(lengths_)).square();
      if (!keeps_enough(kept.minCoeff())) return false;
      shrinkage = kept.sqrt(), factors = shrinkage.inverse();
      own = Eigen::VectorXd(cells.array() * factors / all_.root_weight(i));
    }

    const FoldMatrix a(singular_, root_, e, factors, lengths_);
    const PlsSteps steps = nipals(a, a.without_row(y), std::min(k, r - (e[r] == 0)), threads);
    Eigen::Map<Matrix> residuals(out.residuals.row(i).data(), k + 1, t);
    for (Index j = 0; j < k; ++j) {
      residuals.row(j + 1) = residuals.row(j);
      if (j >= steps.count) continue;
      const double score = all_.reach(i) * own.dot(steps.directions.col(j));
      residuals.row(j + 1) -= score * steps.effects.col(j).transpose();
    }
    if (out.slopes.size() == 0) return true;
    Eigen::Map<ColMatrix> slopes(out.slopes.row(i).data(), own.size(), t);
    for (Index j = 0; j < steps.count; ++j) {
      slopes += (all_.unit * steps.directions.col(j)).lazyProduct(steps.effects.col(j).transpose());
    }
    if (root_.size() > 0) slopes.array().colwise() *= factors, out.shrinkage.row(i) = shrinkage;
    return true;
  }

 private:
  /// Whether a fold that keeps this share of some squares keeps their digits too.
  static bool keeps_enough(double share) { return share * kMostDowndateGrowth > 1; }

  /// Whether s = 0, as it is for wide data. 1 − ‖u‖² has too few digits to tell.
  bool is_within_scores(Index i, const Eigen::VectorXd& u) const {
    if (u.size() == all_.scores.rows() - 1) return std::abs(u.norm() - 1) < kWithinTheScores;
    const Eigen::VectorXd combination = all_.unit * u.array() / singular_;
    Array rest = -(all_.scores * combination).array() - all_.root_weight(i);
    rest[i] += all_.root_weight(i) / all_.shares[i];
    return (rest * all_.shares.sqrt()).matrix().norm() < kWithinTheScores;
  }

  const AllRows& all_;
  const Array singular_;
  const ColMatrix effects_, root_;  // UᵀY, and Σ·V if the folds are scaled
  const Array lengths_;
};

}  // namespace

LeaveOneOut leave_one_out_pls(const Matrix& scores, const Matrix& targets, const Vector& weights,
                              Index k, bool with_slopes, const Matrix& axes,
                              const Options& options) {
  Threads threads(options);
  const AllRows all(scores, targets, weights, k, threads);
  const Index n = scores.rows(), r = scores.cols(), t = targets.cols();
  if ((axes.cols() > 0 && axes.rows() != r) || axes.rows() > r || !axes.allFinite()) {
    throw InvalidInput("the axes must be finite, with a row for each score");
  }
  const Index p = axes.cols() > 0 ? axes.cols() : r;
  LeaveOneOut out{Matrix::Zero(n, (k + 1) * t),
                  Matrix::Zero(n, with_slopes ? t * p : 0),
                  {},
                  Matrix::Ones(n, with_slopes ? axes.cols() : 0)};
  const PlsDowndates downdates(all, axes);
  const double cost = double((k + 1) * (4 * (t + 1) * (axes.size() + k * p) + 20000));
  all.leave_each_out([&](Index i, Threads& own) { return downdates.solve(i, k, out, own); }, cost,
                     out, threads);
  return out;
}

}  // namespace pcakit
