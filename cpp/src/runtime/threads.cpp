#include "runtime/threads.hpp"

#include <chrono>
#include <system_error>
#include <utility>

namespace pcakit {

Chunks::Chunks(Index items, double cost, Index step) : total(items), work(double(items) * cost) {
  const double chunk_work = std::clamp(work / kChunksWanted, kSmallestChunk, kLargestChunk);
  size = round_up(Index(std::ceil(chunk_work / std::max(cost, 1.0))), step);
}

Threads::~Threads() {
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
  const Index worthwhile = std::min(chunks.count(), Index(chunks.work / kWorthAThread) + 1);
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
  {
    std::lock_guard lock(mutex_);
    task_ = &task;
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
