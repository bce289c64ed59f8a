#include "regression/conjugate_gradients.hpp"

namespace pcakit {
namespace {

/// The error allowed in x, relative to its length.
constexpr double kSolutionError = 1e-10;
/// The updated gradient drifts from the true one by up to this share of λ₁·‖step‖. Going further
/// would chase that rounding into the null space.
constexpr double kGradientDrift = 1e-12;
/// A direction whose curvature is under this share of λ₁ is lost in the rounding of the product.
constexpr double kFlatDirection = 1e-15;
/// Each round gains several digits, unless B is too ill-conditioned to be iterated on.
constexpr int kMostRounds = 8;
/// Exact arithmetic would take at most a step for each dimension. Rounding slows that down.
constexpr Index kStepsPerDimension = 10, kSpareSteps = 1000;

Pair lane_lengths(Pair squares) { return Pair{std::sqrt(squares[0]), std::sqrt(squares[1])}; }

Pair lane_lengths(const Pairs& x) {
  Pair squares{};
  for (const Pair value : x) squares += value * value;
  return lane_lengths(squares);
}

/// The Lanczos matrix that one lane's steps imply (Saad, Iterative Methods, section 6.7.3).
class StepSpectrum {
 public:
  void add(double alpha, double beta) { steps_.emplace_back(alpha, beta); }

  /// Its smallest eigenvalue, rounded down to a power of two, or `known` if that is smaller.
  double lowest(double known) const {
    if (steps_.empty()) return known;
    double bound = std::min(known, 1 / unit_for(1 / steps_[0].first));
    while (bound > kEpsilon * kEpsilon && !lies_above(bound)) bound /= 2;
    return bound;
  }

 private:
  /// Whether every pivot of the shifted matrix is positive. Pivot k is 1 / α − deficit.
  bool lies_above(double shift) const {
    double deficit = shift;
    for (const auto& [alpha, beta] : steps_) {
      const double kept = 1 - alpha * deficit;
      if (!(kept > 0)) return false;
      deficit = shift + beta * deficit / kept;
    }
    return true;
  }

  std::vector<std::pair<double, double>> steps_;
};

}  // namespace

bool ConjugateGradients::solve(Pairs gradient, Pair goal, Pairs& step) {
  const Index p = b_.cols();
  const Index most_steps = kStepsPerDimension * std::min(b_.rows(), p) + kSpareSteps;
  step.assign(p, Pair{});
  Pairs direction = gradient, image;
  Pair squares = lane_lengths(gradient) * lane_lengths(gradient), direction_squares = squares;
  auto active = squares > goal * goal;
  StepSpectrum spectra[2];
  for (; active[0] || active[1]; ++steps_) {
    if (steps_ >= most_steps) return false;
    const Pair curvature = b_.descend(direction, {}, false, image).squares;
    active &= curvature > kFlatDirection * highest_ * direction_squares;
    const Pair alpha = active ? squares / curvature : Pair{};
    Pair next{}, step_squares{};
    for (Index j = 0; j < p; ++j) {
      step[j] += alpha * direction[j], gradient[j] += alpha * image[j];
      next += gradient[j] * gradient[j], step_squares += step[j] * step[j];
    }
    const Pair beta = active ? next / squares : Pair{};
    for (Index j = 0; j < p; ++j) direction[j] = gradient[j] + beta * direction[j];
    squares = next, direction_squares = next + beta * beta * direction_squares;

    for (int lane = 0; lane < 2; ++lane) {
      if (!active[lane]) continue;
      spectra[lane].add(alpha[lane], beta[lane]);
      highest_ = std::max(highest_, 1 / alpha[lane]);
    }
    active &=
        (squares > goal * goal) & (squares > square(kGradientDrift * highest_) * step_squares);
  }
  for (const StepSpectrum& spectrum : spectra) lowest_ = spectrum.lowest(lowest_);
  return true;
}

// The error of x is at most the gradient over the lowest eigenvalue. Where rounding x alone leaves
// a larger gradient than that allows, the last correction shows the error instead.
ConjugateGradients::Result ConjugateGradients::minimise(const Pairs& y, Pairs& x) {
  const Pair start = lane_lengths(x), never = Pair{} + kInfinity;
  Pair correction = never;
  Pairs gradient, step;
  steps_ = 0;
  for (int round = 0;; ++round) {
    const PackedRows::Sums sums = b_.descend(x, y, true, gradient);
    Result result{true, lane_lengths(sums.squares), sums.sum, lane_lengths(gradient)};
    const Pair length = lane_lengths(x), error = kSolutionError * (length > start ? length : start);
    const Pair goal = rounding_ * result.residual + (lowest_ < kInfinity ? lowest_ : 0) * error;
    const auto settled = (result.gradient <= goal) | (correction <= error);
    if (settled[0] && settled[1]) return result;

    result.converged = false;
    if (round == kMostRounds) return result;
    const bool finished = solve(gradient, settled ? never : goal / 2, step);
    for (Index j = 0; j < b_.cols(); ++j) x[j] += step[j];
    if (!finished) return result;
    correction = lane_lengths(step);
  }
}

}  // namespace pcakit
