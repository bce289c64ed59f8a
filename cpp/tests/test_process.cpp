// Threads, progress, cancellation and failures.
#include <sys/wait.h>
#include <unistd.h>

#include <future>

#include "allocations.hpp"
#include "reference.hpp"
#include "runtime/threads.hpp"

namespace pcakit::tests {
namespace {

template <class SomeOptions>
SomeOptions on_threads(int threads, SomeOptions options) {
  options.threads = threads;
  return options;
}

void check_same_bits(const DataView& x, Solver solver) {
  const Pca alone = fit_pca(x, on_threads(1, keeping(3, solver)));
  const Matrix scores = alone.transform(x, on_threads(1, Options{}));
  CHECK(alone.report.threads == 1);
  for (const int threads : {2, 5}) {
    const Pca shared = fit_pca(x, on_threads(threads, keeping(3, solver)));
    CHECK(shared.report.threads > 1 && shared.report.threads <= threads);
    CHECK(bits(shared) == bits(alone));
    CHECK(shared.transform(x, on_threads(threads, Options{})) == scores);
  }
}

TEST(pca_has_the_same_bits_on_any_number_of_threads) {
  const Matrix tall = factors(18000, 30), square = factors(1500, 270), wide = factors(70, 7000);
  const ByCols<float> floats = square.cast<float>();
  const Eigen::SparseMatrix<double> sparse = mostly_zero(9000, 100).sparseView();
  for (const DataView& x : std::vector<DataView>{tall, square, wide, floats, sparse}) {
    for (const Solver solver : {Solver::covariance_eigh, Solver::lanczos}) {
      set_case(text(x.rows(), " x ", x.cols(), ", solver ", int(solver)));
      check_same_bits(x, solver);
    }
  }
}

TEST(least_squares_has_the_same_bits_on_any_number_of_threads) {
  Matrix x = factors(18000, 30);
  x.col(1) = x.col(0) + 1e-7 * x.col(1);  // takes the careful route
  const Matrix y = noise(18000, 1, 8);
  const LinearModel shared = fit_least_squares(x, y, on_threads(3, LeastSquaresOptions{}));
  CHECK(shared.report.threads > 1 && shared.report.passes > 1);
  CHECK(bits(shared) == bits(fit_least_squares(x, y, on_threads(1, LeastSquaresOptions{}))));
}

TEST(bits_do_not_depend_on_where_memory_lies) {
  const Matrix x = factors(90, 70);
  const std::string usual = bits(fit_pca(x));
  std::vector<Vector> obstacles;
  for (int i = 0; i < 16; ++i) {
    obstacles.emplace_back(70);  // takes the place of a result
    CHECK(bits(fit_pca(Matrix(x))) == usual);
  }
}

TEST(one_model_serves_many_threads) {
  const Matrix x = factors(2000, 20);
  const Pca pca = fit_pca(x, keeping(3));
  std::vector<std::future<Matrix>> results;
  for (int i = 0; i < 4; ++i) {
    results.push_back(std::async(std::launch::async, [&] { return pca.transform(x); }));
  }
  for (auto& result : results) CHECK(result.get() == pca.transform(x));
}

TEST(a_new_map_gives_the_same_bits_on_first_use_by_many_threads) {
  const Matrix x = factors(300, 40);
  const Eigen::SparseMatrix<double> sparse = x.sparseView();
  for (const Index k : {1, 30}) {
    for (const DataView& view : std::vector<DataView>{x, sparse}) {
      const AffineMap map = fit_pca(x, keeping(k)).encoder();
      std::vector<std::future<Matrix>> results(4);
      for (auto& result : results)
        result = std::async(std::launch::async, [&] { return map(view); });
      for (auto& result : results) CHECK(result.get() == map(view));
    }
  }
}

TEST(fit_fork_fit) {
  const Matrix x = factors(18000, 30);
  const auto fit = [&] { return bits(fit_pca(x, on_threads(2, keeping(3)))); };
  const std::string before = fit();
  const pid_t child = fork();
  if (child == 0) _exit(fit() != before);
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

TEST(progress_comes_in_order_on_the_calling_thread) {
  const Matrix x = factors(18000, 30);
  for (const int threads : {1, 3}) {
    std::vector<Progress> seen;
    PcaOptions options = on_threads(threads, keeping(2, Solver::lanczos));
    options.progress = [&, caller = std::this_thread::get_id()](Progress progress) {
      CHECK(std::this_thread::get_id() == caller);
      CHECK(progress.fraction >= 0 && progress.fraction <= 1);
      CHECK(progress.pass >= (seen.empty() ? 1 : seen.back().pass));
      seen.push_back(progress);
      return true;
    };
    const Pca pca = fit_pca(x, options);
    CHECK(seen.size() > 1 && seen.back().pass == pca.report.passes);
  }
}

/// Moments whose next update must compress the root first.
Moments nearly_full(const Matrix& x) {
  Moments moments;
  while (moments.root().size() <= 1 << 15) moments.update(x.topRows(x.cols()));
  return moments;
}

TEST(cancelling_at_any_point_leaves_moments_unchanged) {
  const Matrix x = factors(18000, 30);
  const Moments start = nearly_full(x);
  for (int allowed = 0;; ++allowed) {
    Moments moments = start;
    Options options = on_threads(2, Options{});
    options.progress = [left = allowed](Progress) mutable { return left-- > 0; };
    if (!throws<Cancelled>([&] { moments.update(x, options); })) {
      CHECK(allowed > 0 && moments.count() == start.count() + 18000);
      return;
    }
    CHECK(bits(moments) == bits(start));
  }
}

TEST(an_exception_in_the_callback_reaches_the_caller) {
  PcaOptions options = on_threads(3, keeping(2));
  options.progress = [](Progress) -> bool { throw std::range_error("stop"); };
  CHECK_THROWS(std::range_error, fit_pca(factors(18000, 30), options));
}

TEST(an_exception_on_a_worker_reaches_the_caller) {
  const Options options = on_threads(3, Options{});
  const Chunks chunks = Chunks::one_each(40, 1e9);
  const auto caller = std::this_thread::get_id();
  Threads threads(options);
  std::atomic<bool> thrown{false};
  const auto fail_on_worker = [&](int&, Index, Index) {
    if (std::this_thread::get_id() != caller) thrown = true, throw std::range_error("worker");
    while (!thrown) std::this_thread::yield();
  };
  CHECK_THROWS(std::range_error,
               threads.reduce(chunks, [] { return 0; }, fail_on_worker, [](int) {}));

  std::atomic<Index> done{0};
  threads.for_each(chunks, [&](Index begin, Index end) { done += end - begin; });
  CHECK(done == 40);
}

TEST(a_reduction_runs_ahead_of_a_slow_thread_and_merges_in_order) {
  const Options options = on_threads(2, Options{});
  Threads threads(options);
  std::atomic<Index> finished{0};
  std::vector<Index> merged;
  threads.reduce(
      Chunks::one_each(6, 1e9), [] { return Index(-1); },
      [&](Index& state, Index begin, Index) {
        while (begin == 0 && finished < 2) std::this_thread::yield();
        state = begin, ++finished;
      },
      [&](Index state) { merged.push_back(state); });
  CHECK((merged == std::vector<Index>{0, 1, 2, 3, 4, 5}));
}

TEST(large_states_are_few_however_many_the_threads) {
  const Options options = on_threads(8, Options{});
  Threads threads(options);
  Chunks chunks = Chunks::one_each(64, 1e9);
  chunks.state_bytes = 1e9;
  std::atomic<int> made{0};
  const auto slow = [](int, Index, Index) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  };
  threads.reduce(chunks, [&] { return ++made; }, slow, [](int) {});
  CHECK(made <= 2);
}

/// Fails each allocation of `call` in turn, and calls `after` whenever that made it throw.
void fail_each_allocation(const std::function<void()>& call, const std::function<void()>& after) {
  for (long failing = 0, errors = 0;; ++failing) {
    bool threw, reached;
    {
      const Allocations allocations(failing);
      threw = throws<std::bad_alloc>(call);
      reached = allocations.count() > failing;
    }
    if (threw) ++errors, after();
    if (reached) continue;
    CHECK(!threw && errors > 0);
    return;
  }
}

/// Whichever allocation fails, `fit` throws std::bad_alloc or gives its usual result.
template <class Fit>
void check_without_memory(const Fit& fit) {
  const std::string usual = bits(fit());
  std::vector<decltype(fit())> results;
  fail_each_allocation([&] { results.push_back(fit()); }, [] {});
  for (const auto& result : results) CHECK(bits(result) == usual);
}

/// Columns that are constant, repeated and nearly repeated, which take the careful routes.
Matrix troublesome(Index rows, Index cols) {
  Matrix x = factors(rows, cols);
  x.col(0).setOnes();
  x.col(2) = x.col(1);
  x.col(4) = x.col(3) + 1e-7 * x.col(4);
  return x;
}

TEST(a_failed_allocation_on_any_thread_reaches_the_caller) {
  const Matrix x = factors(10000, 24);
  check_without_memory([&] { return Moments(x, on_threads(3, Options{})); });
}

TEST(a_failed_allocation_in_pca_reaches_the_caller) {
  const Matrix tall = troublesome(30, 7), wide = troublesome(6, 20), larger = factors(40, 20);
  const Eigen::SparseMatrix<double> sparse = mostly_zero(40, 20).sparseView();
  for (const Solver solver : kSolvers) {
    set_case(text("solver ", int(solver)));
    check_without_memory([&] { return fit_pca(tall, keeping(7, solver)); });
    check_without_memory([&] { return fit_pca(wide, keeping(2, solver)); });
  }
  check_without_memory([&] { return fit_pca(larger); });
  check_without_memory([&] { return fit_pca(sparse, keeping(2, Solver::lanczos)); });
}

TEST(a_failed_allocation_in_least_squares_reaches_the_caller) {
  LeastSquaresOptions options;
  for (const Matrix& x : {factors(30, 7), troublesome(30, 7), troublesome(6, 9), factors(4, 513)}) {
    const Matrix y = noise(x.rows(), 1, 3);
    for (const bool intercept : {true, false}) {
      set_case(text(x.rows(), " x ", x.cols(), ", intercept ", intercept));
      options.intercept = intercept;
      check_without_memory([&] { return fit_least_squares(x, y, options); });
    }
  }
}

TEST(a_failed_allocation_leaves_moments_unchanged) {
  const Matrix x = factors(100, 12);
  for (Moments moments : {Moments(), Moments(x), nearly_full(x)}) {
    const std::string before = bits(moments);
    fail_each_allocation([&] { moments.update(x); }, [&] { CHECK(bits(moments) == before); });
  }
}

}  // namespace
}  // namespace pcakit::tests
