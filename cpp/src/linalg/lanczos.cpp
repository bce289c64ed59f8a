#include "linalg/lanczos.hpp"

#include "linalg/eigh.hpp"
#include "linalg/orthonormal.hpp"
#include "linalg/products.hpp"

namespace pcakit {
namespace {

/// Ritz pairs beyond those wanted, which describe the rest of the spectrum.
constexpr Index kSpare = 8;
/// A Ritz value is known roughly once its residual is under this share of it.
constexpr double kRoughly = 1.0 / 30;

/// Forecasts whether an iteration will converge within its budget, so that it can give up early.
class Forecast {
 public:
  /// `usual` is what the iteration costs on a decaying spectrum.
  Forecast(double budget, double usual) : budget_(budget), usual_(usual) {}

  void spend(double cost) { spent_ += cost; }
  double spent() const { return spent_; }
  double since_last_check() const { return spent_ - checked_at_; }
  bool has_budget() const { return spent_ < budget_; }

  /// Takes the share of the wanted digits that have been gained. The rest are expected at the
  /// latest pace. Convergence starts slowly and stalls at times, so that pace counts as at least a
  /// third of the mean one, and no verdict is given in the first third of the usual cost.
  bool is_hopeless(double progress) {
    const double latest = (progress - std::exchange(progress_, progress)) / since_last_check();
    const double pace = std::max(latest, std::max(progress / 3, 0.1) / spent_);
    checked_at_ = spent_;
    return spent_ > usual_ / 3 && (1 - progress) / pace > budget_;
  }

 private:
  const double budget_, usual_;
  double spent_ = 0, checked_at_ = 0, progress_ = 0;
};

/// Each block is orthogonalised three times: against the basis twice, and against recent blocks.
double orthogonalisation_cost(Index size, Index basis, Index block) {
  return 6 * double(size) * double(basis + 3 * block) * double(block) + kLanczosStepCost;
}

/// An orthonormal basis Q of a block Krylov space, with C·Q = Q·H + next·edge·Eᵀ, where E selects
/// the last block of Q. It stays orthogonal to the locked vectors, which are stored before it.
class KrylovSpace {
 public:
  KrylovSpace(const ColMatrix& locked, Index limit, Index block, Random& random, Threads& threads)
      : locked_(locked.cols()),
        room_(locked.rows() - locked_),
        limit_(limit + block > room_ ? room_ : limit),
        next_(std::min(block, room_)),
        q_(unwritten<ColMatrix>(locked.rows(), locked_ + std::min(limit_ + block, room_))),
        h_(ColMatrix::Zero(limit_, limit_)),
        random_(random),
        threads_(threads) {
    q_.leftCols(locked_) = locked;
    set_next(random.matrix(q_.rows(), next_));
  }

  Index size() const { return size_; }
  bool spans_everything() const { return size_ == room_; }
  bool is_full() const { return size_ + next_ > limit_; }
  /// H would be symmetric but for rounding, so this measures it.
  double asymmetry() const { return asymmetry_; }
  auto next() const { return q_.middleCols(locked_ + size_, next_); }

  /// Takes the next block into the basis, given its image under C.
  void grow(ColMatrix image) {
    const Index last = size_, width = next_;
    size_ += width;
    // By symmetry the image has no part along older blocks, beyond rounding.
    const auto recent = q_.middleCols(locked_ + coupled_, size_ - coupled_);
    const ColMatrix parts = project_out(recent, image, threads_);
    h_.block(last, coupled_, width, parts.rows()) = parts.transpose();
    const auto own = parts.bottomRows(width);
    asymmetry_ = std::max(asymmetry_, (own - own.transpose()).cwiseAbs().maxCoeff());
    coupled_ = last;
    next_ = std::min(width, room_ - size_);
    set_next(image.leftCols(next_));
    edge_ = inner_product(next(), image, threads_);
  }

  /// The best approximations to the `count` largest eigenpairs, in the coordinates of Q.
  Eigenpairs ritz_pairs(Index count) const {
    Eigenpairs ritz = eigh(h_.topLeftCorner(size_, size_).selfadjointView<Eigen::Lower>(),
                           std::min(count, size_), threads_);
    ritz.values.conservativeResize(ritz.size());
    return ritz;
  }

  /// ‖C·v − θ·v‖ for each pair.
  Array residuals(const Eigenpairs& ritz) const {
    return product(edge_, ritz.vectors.bottomRows(edge_.cols()), threads_).colwise().norm();
  }

  ColMatrix vectors(const MatrixRef& coordinates) const {
    return product(q_.middleCols(locked_, size_), coordinates, threads_);
  }

  /// Shrinks the basis to these Ritz vectors. All of them couple to the next block.
  void restart(const Eigenpairs& ritz) {
    const ColMatrix pending = next();
    q_.middleCols(locked_, ritz.size()) = vectors(ritz.vectors);
    size_ = ritz.size(), coupled_ = 0;
    q_.middleCols(locked_ + size_, next_) = pending;
    h_.setZero();
    h_.diagonal().head(size_) = ritz.values.head(size_);
  }

 private:
  void set_next(const MatrixRef& block) {
    q_.middleCols(locked_ + size_, next_) = block;
    extend_basis(q_.leftCols(locked_ + size_ + next_), locked_ + size_, random_, threads_);
  }

  const Index locked_, room_, limit_;
  Index next_, size_ = 0, coupled_ = 0;
  ColMatrix q_, h_, edge_;
  double asymmetry_ = 0;
  Random& random_;
  Threads& threads_;
};

/// Locks eigenpairs in rounds, usually one. A round ends early at eigenvalues that are lost in
/// rounding, or at a tie that may have more copies.
class Lanczos {
 public:
  Lanczos(const SymmetricOperator& c, Index count, const Tolerance& tolerance, double budget,
          Random& random, Threads& threads)
      : c_(c),
        count_(count),
        tolerance_(tolerance),
        budget_(budget),
        random_(random),
        threads_(threads) {
    locked_.vectors.resize(c.size, 0);
  }

  std::optional<LanczosResult> run() {
    while (locked_.size() < count_ && !done_) {
      if (locked_.size() > 0) locked_images_ = c_.apply(locked_.vectors);
      if (!lock_more()) return std::nullopt;
    }
    locked_.sort();
    result_.pairs = std::move(locked_);
    return std::move(result_);
  }

 private:
  Index missing() const { return count_ - locked_.size(); }

  /// The Schur complement C − C·V·Λ⁻¹·Vᵀ·C of the locked vectors V. Unlike a plain projection, it
  /// lets nothing of the large eigenvalues through the small errors in V.
  ColMatrix apply_deflated(const MatrixRef& x) const {
    if (locked_.size() == 0) return c_.apply(x);
    const auto remove = [&](const ColMatrix& along, const ColMatrix& measured_by,
                            const MatrixRef& y) {
      const ColMatrix parts =
          inner_product(measured_by, y, threads_).array().colwise() / locked_.values;
      return ColMatrix(y - product(along, parts, threads_));
    };
    const ColMatrix image = c_.apply(remove(locked_.vectors, locked_images_, x));
    return remove(locked_images_, locked_.vectors, image);
  }

  /// How many of the leading Ritz values stand clear of the rounding `noise`. The first always
  /// does for a factored operator, whose rounding is that of an SVD.
  Index resolved(const Array& values, double noise, double largest) const {
    Index count = c_.factored;
    while (count < missing() && noise <= tolerance_.allowance(values[count], largest)) ++count;
    return count;
  }

  /// Eigenvalues this close, relatively, may stand in for each other.
  double tie() const { return 3 * std::max(tolerance_.residual, 1e-9); }

  /// A block finds at most as many copies of an eigenvalue as it has vectors, and by chance one
  /// fewer. So what follows a cluster of that size waits for a new random start.
  Index before_hidden_copies(const Array& values, Index count) const {
    for (Index first = 0; first + c_.block - 1 < count; ++first) {
      const Index end = (values.head(count) >= values[first] * (1 - tie())).count();
      if (end - first >= c_.block - 1) return end;
    }
    return count;
  }

  /// The residual that the first `count` pairs must reach. Part of a cluster that is larger than
  /// the block has residuals of about its width, and must not pass for all of it.
  double target_for(const Array& values, Index count) const {
    double target = tolerance_.residual * values[count - 1];
    for (Index first = 0; tolerance_.separates_clusters && first < count; ++first) {
      const Index last = first + c_.block - 1;
      if (last >= values.size()) break;
      target =
          std::min(target, std::max(values[first] - values[last], tie() * values[first]) / 100);
    }
    return target;
  }

  /// Iterates until some more pairs are locked. Returns false if the budget runs out first.
  bool lock_more() {
    const Index limit = lanczos_basis(missing(), c_.block);
    KrylovSpace space(locked_.vectors, limit, c_.block, random_, threads_);
    Forecast forecast(budget_, lanczos_cost(c_, missing(), tolerance_));
    for (Index step = 0; forecast.has_budget(); ++step) {
      ColMatrix image = apply_deflated(space.next());
      if (step == 0) probe_ = ColMatrix(image);
      space.grow(std::move(image));
      forecast.spend(c_.cost + orthogonalisation_cost(c_.size, space.size(), c_.block));

      // A restart keeps a third of the spare room. Checks take at most a third of the time.
      const Index keep = missing() + (space.is_full() ? (limit - missing()) / 3 : kSpare);
      const double check_cost = eigh_cost(space.size(), keep);
      const bool due =
          step >= 2 && space.size() > keep && forecast.since_last_check() > 2 * check_cost;
      if (!due && !space.is_full() && !space.spans_everything()) continue;
      forecast.spend(check_cost);
      const Eigenpairs ritz = space.ritz_pairs(keep);
      const double progress = lock_if_converged(space, ritz);
      if (progress == 1) {
        budget_ -= forecast.spent();
        return true;
      }
      if (forecast.is_hopeless(progress)) break;
      if (space.is_full()) space.restart(ritz);
    }
    return false;
  }

  /// Returns 1 if the round is over, and otherwise the share of their digits that the pairs have.
  double lock_if_converged(const KrylovSpace& space, const Eigenpairs& ritz) {
    const double top = std::max(ritz.values[0], 0.0);
    const double largest = locked_.size() > 0 ? locked_.values[0] : top;
    const double expected = c_.rounding * (c_.factored ? std::sqrt(largest * top) : largest);
    const double noise = std::max(expected, space.asymmetry());
    const Index clear = resolved(ritz.values, noise, largest);
    if (clear == 0) {
      // A Ritz value only grows, so it is judged once its residual is small beside it.
      const double residual = space.residuals(ritz)[0];
      result_.too_coarse = done_ = residual <= std::max(kRoughly * top, noise);
      return done_;
    }
    const Index count = space.spans_everything() ? clear : before_hidden_copies(ritz.values, clear);

    // An error in one vector shows in the residuals of all later ones. So all of them meet the
    // last one's tolerance, and go as far as rounding allows if another round is to come.
    const double target = count == missing() ? target_for(ritz.values, count) : 0;
    const Array all_residuals = space.residuals(ritz), residuals = all_residuals.head(count);
    const double enough = std::max({target, expected, kZeroEigenvalue / 8 * largest});
    if (!(residuals <= enough).all()) {
      const Array start = ritz.values.head(count).max(2 * enough);
      const Array share = (start / residuals.max(enough)).log() / (start / enough).log();
      return std::min(share.max(0.0).mean(), 0.99);
    }

    result_.too_coarse = clear < missing() && !c_.factored;
    done_ = result_.too_coarse || top <= kZeroEigenvalue * largest;
    result_.residual = std::max({result_.residual, residuals.maxCoeff(), noise});
    if (done_) return 1;
    // Further pairs count once each if they have nearly converged, and Hutchinson's estimate covers
    // the rest. A Ritz vector that stands for many eigenvalues would take too much of the probe.
    Index known = count;
    while (known < ritz.size() && all_residuals[known] < kRoughly * ritz.values[known]) ++known;
    const ColMatrix vectors = space.vectors(ritz.vectors.leftCols(known));
    locked_.values.conservativeResize(locked_.size() + count);
    locked_.values.tail(count) = ritz.values.head(count);
    locked_.vectors.conservativeResize(Eigen::NoChange, locked_.values.size());
    locked_.vectors.rightCols(count) = vectors.leftCols(count);

    project_out(vectors, probe_, threads_);
    result_.rest_squares = ritz.values.segment(count, vectors.cols() - count).square().sum() +
                           probe_.squaredNorm() * double(c_.size) / double(probe_.cols());
    return 1;
  }

  const SymmetricOperator& c_;
  const Index count_;
  const Tolerance tolerance_;
  double budget_;
  Random& random_;
  Threads& threads_;
  Eigenpairs locked_;
  ColMatrix locked_images_;
  ColMatrix probe_;  // C times the random start
  LanczosResult result_;
  bool done_ = false;
};

}  // namespace

std::optional<LanczosResult> lanczos(const SymmetricOperator& c, Index count,
                                     const Tolerance& tolerance, double budget, Random& random,
                                     Threads& threads) {
  return Lanczos(c, count, tolerance, budget, random, threads).run();
}

double lanczos_cost(const SymmetricOperator& c, Index count, const Tolerance& tolerance) {
  const double blocks = double(count) / double(c.block);
  const double steps = lanczos_steps(blocks, tolerance.eigenvalue > 1e-6);
  const Index basis = std::min(c.size, Index(steps) * c.block);
  return steps * (c.cost + orthogonalisation_cost(c.size, basis / 2, c.block)) +
         2 * eigh_cost(basis, count);
}

}  // namespace pcakit
