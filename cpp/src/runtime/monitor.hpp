// What the caller sees of one public call while it runs.
#pragma once

#include <optional>

#include "runtime/common.hpp"

namespace pcakit {

/// Counts the passes over the data, reports progress, and lets the caller cancel.
class Monitor {
 public:
  explicit Monitor(const Options& options) : options_(options) {}

  const Options& options() const { return options_; }
  Index passes() const { return passes_; }
  void begin_pass() { ++passes_; }

  /// For a pass that is made of many small jobs: this fraction is reported in place of theirs,
  /// until it is set to nothing again.
  void set_stage(std::optional<double> fraction) { stage_ = fraction; }

  /// Throws Cancelled if the caller says so. Every long loop must call it.
  void checkpoint(double fraction) const {
    const Progress progress{std::max<Index>(passes_, 1), stage_.value_or(fraction)};
    if (options_.progress && !options_.progress(progress)) throw Cancelled();
  }

 private:
  const Options& options_;
  Index passes_ = 0;
  std::optional<double> stage_;
};

}  // namespace pcakit
