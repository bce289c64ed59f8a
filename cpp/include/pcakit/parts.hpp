// PCA of data that is too wide for moments and too large for memory, but can be read again.
#pragma once

#include <memory>
#include <string_view>

#include "pcakit/pca.hpp"

namespace pcakit {

/// What one pass has found in some neighbouring parts of the data.
class PCAKIT_API PartSums {
 public:
  struct Values;

  PartSums();
  PartSums(const PartSums& other);
  PartSums(PartSums&& other) noexcept;
  PartSums& operator=(PartSums other) noexcept;
  ~PartSums();

  /// Adds the sums of the parts that come next.
  void merge(const PartSums& later);
  /// After the first pass, the rows of weight above 0.
  Index count() const;

  /// Bytes for another process of the same release. They are not for keeping.
  std::string encode() const;
  static PartSums decode(std::string_view bytes);

  Values& values() { return *values_; }

 private:
  std::unique_ptr<Values> values_;
};

/// What one pass does to each part. It never changes, so threads may share it.
class PCAKIT_API PartTask {
 public:
  struct Plan;

  explicit PartTask(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}
  /// The task of the first pass, which measures the columns' means and lengths.
  static PartTask first(bool by_rows);

  /// Adds the next part to `sums`. A part that is some of the columns starts at `first_col`, and
  /// comes with the weights of all rows.
  void add(const DataView& part, PartSums& sums, const Options& options = {}, Weights weights = {},
           Index first_col = 0) const;

  /// As for PartSums.
  std::string encode() const;
  static PartTask decode(std::string_view bytes);

 private:
  std::shared_ptr<const Plan> plan_;
};

/// Data that is cut into parts, and must be the same each time that it is read.
struct Parts {
  /// Reads all of the data once, gives each part to the task, and returns the sums.
  std::function<PartSums(const PartTask&)> pass;
  /// Whether each part is some whole rows. If not, it is some whole columns, and must be dense.
  bool by_rows = true;
};

/// A few components of a decaying spectrum take about 7 passes, and O(k) vectors as long as a part
/// is wide. Parts that cut the longer side of the data allow any request, usually in 3 passes.
/// `first` may hold the sums of PartTask::first(), if that pass has been made.
PCAKIT_API Pca fit_pca(const Parts& parts, const PcaOptions& options = {},
                       std::optional<PartSums> first = {});

}  // namespace pcakit
