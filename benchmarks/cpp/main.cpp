// Times pcakit beside hand-written Eigen, and checks that they agree.
// Usage: pcakit_benchmark [SIZE], where SIZE, 1 by default, multiplies each input's longer side.
#include <chrono>
#include <cstdio>
#include <pcakit/pcakit.hpp>
#include <random>

#include "by_hand.hpp"

namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

MatrixXd normal(Index rows, Index cols) {
  static std::mt19937_64 engine(0);
  std::normal_distribution<double> draw;
  return MatrixXd::NullaryExpr(rows, cols, [&] { return draw(engine); });
}

/// Up to 200 factors with standard deviations 10·i^−0.7, noise of 0.3 and non-zero means.
MatrixXd factors(Index rows, Index cols) {
  const Index count = std::min<Index>({200, rows, cols});
  MatrixXd mixing = normal(count, cols).rowwise().normalized();
  for (Index i = 0; i < count; ++i) mixing.row(i) *= 10 * std::pow(double(i + 1), -0.7);
  MatrixXd x = 0.3 * normal(rows, cols);
  x.noalias() += normal(rows, count) * mixing;
  x.rowwise() += 3 * normal(1, cols).row(0);
  return x;
}

template <class Result>
struct Timed {
  Result result;
  double milliseconds = INFINITY;
};

/// The best of up to ten runs, or of as many as fit in a second.
template <class Call>
auto best_of(const Call& call) {
  using Clock = std::chrono::steady_clock;
  Timed<decltype(call())> best;
  const auto deadline = Clock::now() + std::chrono::seconds(1);
  for (int run = 0; run < 10 && Clock::now() < deadline; ++run) {
    const auto start = Clock::now();
    best.result = call();
    const std::chrono::duration<double, std::milli> time = Clock::now() - start;
    best.milliseconds = std::min(best.milliseconds, time.count());
  }
  return best;
}

class Benchmark {
 public:
  explicit Benchmark(double size) : size_(size) {
    std::printf("pcakit for %s on %d threads; column-major input; times in ms\n\n",
                pcakit::instruction_set(), pcakit::default_threads());
    std::printf("%-14s %-26s %9s %9s %7s %9s %7s %11s\n", "job", "input", "Eigen", "pcakit",
                "ratio", "1 thread", "ratio", "difference");
  }

  MatrixXd input(Index rows, Index cols) const {
    Index& longer = rows >= cols ? rows : cols;
    longer = std::max<Index>(Index(size_ * double(longer)), 300);
    return factors(rows, cols);
  }

  template <class T>
  void pca(const Eigen::MatrixX<T>& x, Index k) {
    pcakit::PcaOptions options;
    options.components = k;
    compare(
        "PCA, " + std::to_string(k), x, [&] { return by_hand::pca(x, k); },
        [&](int threads) {
          options.threads = threads;
          return pcakit::fit_pca(x, options).explained_variance;
        });
  }

  void transform(const MatrixXd& x, Index k) {
    pcakit::PcaOptions options;
    options.components = k;
    const pcakit::Pca pca = pcakit::fit_pca(x, options);
    compare(
        "transform, " + std::to_string(k), x,
        [&] { return by_hand::transform(x, pca.mean.high, pca.components); },
        [&](int threads) {
          options.threads = threads;
          return pca.transform(x, options);
        });
  }

  void least_squares(const MatrixXd& x) {
    const VectorXd y = x * normal(x.cols(), 1) + normal(x.rows(), 1);
    pcakit::LeastSquaresOptions options;
    compare(
        "least squares", x, [&] { return by_hand::least_squares(x, y); },
        [&](int threads) -> VectorXd {
          options.threads = threads;
          return pcakit::fit_least_squares(x, y, options).coefficients.transpose();
        });
  }

  bool agreed() const { return agreed_; }

 private:
  template <class Theirs, class Ours>
  void compare(const std::string& job, const pcakit::DataView& x, const Theirs& theirs,
               const Ours& ours) {
    const auto eigen = best_of(theirs);
    const auto shared = best_of([&] { return ours(0); });
    const double alone = best_of([&] { return ours(1); }).milliseconds;
    const double difference = (shared.result - eigen.result).norm() / eigen.result.norm();
    const bool agrees = difference < (x.is_float32() ? 1e-4 : 1e-8);
    agreed_ = agreed_ && agrees;
    std::printf("%-14s %9td x %-6td %-7s %9.1f %9.1f %7.1f %9.1f %7.1f %11.0e%s\n", job.c_str(),
                x.rows(), x.cols(), x.is_float32() ? "float32" : "float64", eigen.milliseconds,
                shared.milliseconds, eigen.milliseconds / shared.milliseconds, alone,
                eigen.milliseconds / alone, difference, agrees ? "" : " DISAGREES");
    std::fflush(stdout);
  }

  double size_;
  bool agreed_ = true;
};

}  // namespace

int main(int argc, char** argv) {
  Benchmark run(argc > 1 ? std::stod(argv[1]) : 1);
  run.pca(run.input(2'000'000, 16), 4);
  MatrixXd x = run.input(1'000'000, 100);
  run.pca(x, 10);
  run.pca<float>(x.cast<float>(), 10);
  run.transform(x, 10);
  x = run.input(70'000, 784);
  run.pca(x, 50);
  run.pca<float>(x.cast<float>(), 50);
  run.pca<float>(run.input(10'000, 2'000).cast<float>(), 50);
  run.pca<float>(run.input(100'000, 1'536).cast<float>(), 256);
  run.pca(run.input(500, 50'000), 10);
  run.least_squares(run.input(1'000'000, 50));
  return run.agreed() ? 0 : 1;
}
