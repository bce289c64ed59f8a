// Counts the allocations of every thread, and makes a chosen one fail.
#pragma once

namespace pcakit::tests {

class Allocations {
 public:
  /// While this lives, the allocation numbered `failing`, counting from 0, fails.
  explicit Allocations(long failing = -1);
  ~Allocations();

  long count() const;
};

}  // namespace pcakit::tests
