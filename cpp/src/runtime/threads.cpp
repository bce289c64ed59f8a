#include "runtime/threads.hpp"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace pcakit {
namespace {

Index threads_repaid_by(const Chunks& chunks) {
  return std::min(chunks.count(), Index(chunks.work / kWorthAThread) + 1);
}

/// The file that PCAKIT_TRACE names, if any, from which benchmarks/many_cores.py predicts speed.
/// Each line holds a chunk's number, its nanoseconds, the threads that its job would start, and
/// those that its job has memory for. The number -1 ends a call.
std::FILE* trace_file() {
  static const char* const path = std::getenv("PCAKIT_TRACE");
  static std::FILE* const file = path ? std::fopen(path, "a") : nullptr;
  return file;
}

/// A job that starts inside a chunk is a part of that chunk, and gets no lines of its own.
thread_local bool in_traced_chunk = false;

bool tracing() { return trace_file() && !in_traced_chunk; }

std::function<void(Index, int)> with_trace(const Chunks& chunks,
                                           const std::function<void(Index, int)>& task) {
  return [&](Index chunk, int worker) {
    struct Inside {
      Inside() { in_traced_chunk = true; }
      ~Inside() { in_traced_chunk = false; }
    } const inside;
    const auto start = std::chrono::steady_clock::now();
    task(chunk, worker);
    const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
    std::fprintf(trace_file(), "%ld %ld %ld %ld\n", long(chunk), long(time.count()),
                 long(threads_repaid_by(chunks)),
                 long(std::max(kMemoryForStates / (chunks.state_bytes + 1), 2.0)));
  };
}

}  // namespace

Chunks::Chunks(Index items, double cost, Index step) : total(items), work(double(items) * cost) {
  const double chunk_work = std::clamp(work / kChunksWanted, kSmallestChunk, kLargestChunk);
  size = round_up(Index(std::ceil(chunk_work / std::max(cost, 1.0))), step);
}

Threads::~Threads() {
  if (tracing()) std::fputs("-1 0 0 0\n", trace_file());
  if (helpers_.empty()) return;
  {
    std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

Report report_of(const Threads& threads) {
  Report report;
  report.passes = threads.monitor.passes();
  report.threads = threads.count();
  report.instruction_set = instruction_set();
  return report;
}

int Threads::workers_for(const Chunks& chunks) {
  const Index worthwhile = threads_repaid_by(chunks);
  if (worthwhile > 1 && !limit_) {
    limit_ = monitor.options().threads > 0 ? monitor.options().threads : default_threads();
    if (monitor.options().threads <= 0 && monitor.options().thread_limit) {
      limit_ = std::clamp(monitor.options().thread_limit(), 1, limit_);
    }
  }
  try {
    while (Index(helpers_.size()) + 1 < std::min<Index>(worthwhile, limit_)) {
      helpers_.emplace_back(&Threads::serve, this, int(helpers_.size()) + 1);
    }
  } catch (const std::system_error&) {
    limit_ = int(helpers_.size()) + 1;  // fewer threads give the same result
  }
  return int(std::clamp<Index>(chunks.count(), 1, Index(helpers_.size()) + 1));
}

void Threads::run(const Chunks& chunks, int workers, const Task& task) {
  const Task traced = tracing() ? with_trace(chunks, task) : Task();
  {
    std::lock_guard lock(mutex_);
    task_ = traced ? &traced : &task;
    chunk_count_ = chunks.count();
    workers_ = workers;
    next_chunk_ = 0;
    failed_ = false;
    if (workers > 1) ++job_;
  }
  if (workers > 1) wake_.notify_all();
  take_chunks(0);
  {
    std::lock_guard lock(mutex_);
    workers_ = 0;
  }
  while (inside_) std::this_thread::yield();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Threads::take_chunks(int worker) {
  try {
    for (Index chunk; !failed_ && (chunk = next_chunk_++) < chunk_count_;) {
      (*task_)(chunk, worker);
      if (worker == 0) monitor.checkpoint(double(chunk + 1) / double(chunk_count_));
    }
  } catch (...) {
    std::lock_guard lock(mutex_);
    if (!error_) error_ = std::current_exception();
    failed_ = true;
  }
}

void Threads::serve(int worker) {
  for (Index seen = 0;;) {
    const auto called = [&] { return closing_ || job_ != seen; };
    const auto bedtime =
        std::chrono::steady_clock::now() + std::chrono::microseconds(kMicrosecondsAwake);
    while (!called() && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
    {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, called);
      if (closing_) return;
      seen = job_;
      if (worker >= workers_) continue;
      ++inside_;
    }
    take_chunks(worker);
    --inside_;
  }
}

}  // namespace pcakit
