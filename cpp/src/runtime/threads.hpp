// The threads of one public call.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "runtime/matrices.hpp"
#include "runtime/monitor.hpp"

namespace pcakit {

/// A range cut into pieces by its size and cost alone, so that no result depends on the threads.
struct Chunks {
  /// `cost` is in multiply-adds for each item. Every chunk but the last is a multiple of `step`.
  Chunks(Index items, double cost, Index step = 1);

  /// Makes each item a chunk. `work` is what decides whether threads are worth starting.
  static Chunks one_each(Index items, double work) {
    Chunks chunks(items, work / double(items));
    chunks.size = 1;
    return chunks;
  }

  Index count() const { return ceil_div(total, size); }
  Index begin(Index chunk) const { return chunk * size; }
  Index end(Index chunk) const { return std::min(total, (chunk + 1) * size); }

  Index total, size;
  double work;
  /// The size of a state in Threads::reduce(), where it may be large. Then fewer threads take part.
  double state_bytes = 0;
};

/// Starts threads when the first large job comes, and joins them on destruction, so that nothing
/// outlives the call or is left behind by a fork. An exception on any thread reaches the caller.
class Threads {
 public:
  explicit Threads(const Options& options) : monitor(options) {}
  ~Threads();

  /// How many have taken part so far, the caller's included.
  int count() const { return int(helpers_.size()) + 1; }

  Monitor monitor;

  /// Calls body(begin, end) for each chunk.
  template <class Body>
  void for_each(const Chunks& chunks, const Body& body) {
    run(chunks, workers_for(chunks), [&](Index c, int) { body(chunks.begin(c), chunks.end(c)); });
  }

  /// Calls body(state, begin, end) for each chunk, with one state = make() for each thread.
  template <class Make, class Body>
  void for_each(const Chunks& chunks, const Make& make, const Body& body) {
    const int workers = workers_for(chunks);
    std::vector<std::optional<decltype(make())>> states(workers);
    run(chunks, workers, [&](Index c, int worker) {
      if (!states[worker]) states[worker].emplace(make());
      body(*states[worker], chunks.begin(c), chunks.end(c));
    });
  }

  /// As for_each(), and calls merge(state) after each chunk: one at a time, in the chunks' order.
  template <class Make, class Body, class Merge>
  void reduce(const Chunks& chunks, const Make& make, const Body& body, const Merge& merge) {
    struct Slot {
      std::optional<decltype(make())> state;
      std::atomic<Index> unmerged{-1};  // the chunk whose sums it holds
    };
    const int affordable = int(std::clamp(kMemoryForStates / (chunks.state_bytes + 1), 2.0, 1e6));
    const int workers = std::min(workers_for(chunks), affordable);
    // With a spare state, a thread need not wait for a slower one. Short jobs would not repay it.
    const int each = chunks.work > kWorthASpareState ? std::min(2, affordable / workers) : 1;
    std::vector<Slot> slots(each * workers);
    const auto find = [](auto first, auto last, Index chunk) {
      return std::find_if(first, last, [=](const Slot& slot) { return slot.unmerged == chunk; });
    };
    Index merged = 0;
    std::mutex merging;
    run(chunks, workers, [&](Index c, int worker) {
      const auto first = slots.begin() + each * worker, last = first + each;
      auto slot = last;
      while ((slot = find(first, last, -1)) == last) {
        if (failed_) return;
        std::this_thread::yield();
      }
      if (!slot->state) slot->state.emplace(make());
      body(*slot->state, chunks.begin(c), chunks.end(c));
      slot->unmerged = c;
      // Whoever finishes the next chunk in order also merges those that were waiting for it.
      while (!merging.try_lock()) std::this_thread::yield();
      const std::lock_guard lock(merging, std::adopt_lock);
      for (; (slot = find(slots.begin(), slots.end(), merged)) != slots.end(); ++merged) {
        merge(*slot->state);
        slot->unmerged = -1;
      }
    });
  }

 private:
  using Task = std::function<void(Index chunk, int worker)>;

  int workers_for(const Chunks& chunks);
  void run(const Chunks& chunks, int workers, const Task& task);
  void take_chunks(int worker);
  void serve(int worker);

  int limit_ = 0;
  std::vector<std::thread> helpers_;

  // The current job. Helpers may join it while it is open, and it ends when they have all left.
  const Task* task_ = nullptr;
  Index chunk_count_ = 0;
  int workers_ = 0;
  std::atomic<Index> next_chunk_{0}, job_{0};
  std::atomic<int> inside_{0};
  std::atomic<bool> failed_{false}, closing_{false};
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable wake_;
};

/// Calls body(j) for each column of a matrix that is only read or written once. Fresh memory costs
/// more than that, and is then faulted in by all threads.
template <class Body>
void for_each_column(Threads& threads, Index rows, Index cols, const Body& body) {
  threads.for_each(Chunks(cols, double(kReadCost * rows), 16), [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) body(j);
  });
}

/// A copy of a large matrix or expression.
template <class Source>
ColMatrix copied(const Source& source, Threads& threads) {
  auto copy = unwritten<ColMatrix>(source.rows(), source.cols());
  for_each_column(threads, copy.rows(), copy.cols(), [&](Index j) { copy.col(j) = source.col(j); });
  return copy;
}

/// The passes and threads of a call so far.
Report report_of(const Threads& threads);

}  // namespace pcakit
