#include "gaps/folds.hpp"

#include "gaps/marked_rows.hpp"
#include "input/weighted_data.hpp"
#include "runtime/random.hpp"

namespace pcakit {
namespace {

/// A cell's term in the hash of its row. Zeros have none, so sparse rows hash as dense ones do.
std::uint64_t cell_hash(double value, std::uint64_t key) {
  const double canonical = value == value ? value + 0.0 : kInfinity;
  std::uint64_t bits = load<std::uint64_t>(&canonical);
  bits = (bits ^ bits >> 32) * key;
  return bits ^ bits >> 29;
}

/// Room for a copy of some dense rows, in their own types and order of storage.
class RowCopy {
 public:
  /// The rows must ascend. The view lasts until the next call.
  DataView of(const DataView& x, const std::vector<Index>& rows) {
    DataView copy;
    std::size_t used = 0;
    for (const DataView::Strip& strip : x.strips()) {
      std::vector<DenseBlock> chunks;
      for (std::size_t b = 0; b < strip.blocks.size(); ++b) {
        const Index top = strip.first_rows[b];
        const auto first = std::lower_bound(rows.begin(), rows.end(), top);
        const Index count = std::lower_bound(first, rows.end(), top + strip.blocks[b].rows) - first;
        if (count == 0) continue;
        if (used == buffers_.size()) buffers_.emplace_back();
        chunks.push_back(copy_rows(strip.blocks[b], &*first, top, count, buffers_[used++]));
      }
      copy.append(DataView(std::move(chunks)));
    }
    return copy;
  }

 private:
  static DenseBlock copy_rows(const DenseBlock& block, const Index* rows, Index top, Index count,
                              std::vector<char>& buffer) {
    const Index size = size_of(block.dtype), length = size * block.cols;
    buffer.resize(count * length);
    const auto from = [&](Index i) {
      return static_cast<const char*>(block.data) + (rows[i] - top) * block.row_stride;
    };
    DenseBlock copy{buffer.data(), block.dtype,       count, block.cols, length,
                    size,          block.byte_swapped};
    if (block.cols > 1 && block.col_stride == size) {
      for (Index i = 0; i < count; ++i) std::memcpy(&buffer[i * length], from(i), length);
      return copy;
    }
    copy.row_stride = size, copy.col_stride = size * count;
    visit_dtype(block.dtype, [&](auto number) {
      char* to = buffer.data();
      for (Index j = 0; j < block.cols; ++j) {
        for (Index i = 0; i < count; ++i, to += sizeof number)
          std::memcpy(to, from(i) + j * block.col_stride, sizeof number);
      }
    });
    return copy;
  }

  std::vector<std::vector<char>> buffers_;
};

std::vector<Moments> moments_by_copying(const DataView& x, const std::vector<std::uint8_t>& folds,
                                        const Options& options, Weights weights) {
  // A fold's share of a band has enough rows and cells to repay factoring its scatter.
  const Index height = kFolds * std::max(32 * x.cols(), (1 << 19) / x.cols());
  std::vector<Moments> moments(kFolds, Moments(Matrix(0, x.cols())));
  RowCopy copy;
  for (const Range band : Tiling{{0, x.rows()}, height}) {
    std::vector<Index> members[kFolds];
    for (Index i = band.begin; i < band.end; ++i) members[folds[i]].push_back(i);
    for (Index fold = 0; fold < kFolds; ++fold) {
      if (members[fold].empty()) continue;
      Vector own;
      if (weights.data) own = Eigen::Map<const Vector>(weights.data, weights.size)(members[fold]);
      moments[fold].update(copy.of(x, members[fold]), options, weights.data ? own : Weights());
    }
  }
  return moments;
}

}  // namespace

std::vector<std::uint8_t> assign_folds(const GappedView& x, std::uint64_t seed,
                                       const Options& options) {
  Threads threads(options);
  const WeightedData data = WeightedData::of_every_row(x.values, threads);
  std::vector<std::uint64_t> keys(data.cols()), hashes(data.rows());
  Random random(0);
  for (std::uint64_t& key : keys) key = random() | 1;
  if (x.values.sparse() && x.values.strips().empty() && !x.mask) {
    const SparseBlock& block = data.sparse(data.sparse_by_rows());
    for (Index line = 0; line < line_count(block); ++line) {
      for_each_entry(block, line, [&](Index i, auto value) {
        hashes[block.by_rows ? line : i] +=
            cell_hash(double(value), keys[block.by_rows ? i : line]);
      });
    }
  } else {
    check_gapped(x, {});
    for_each_marked_row(
        x, Standardisation::identity(data.cols()), {}, threads, [] { return 0; },
        [&](int, Index row, Range cols, const double* values) {
          std::uint64_t sum = 0;
          for (Index j = 0; j < cols.size(); ++j) sum += cell_hash(values[j], keys[cols.begin + j]);
          hashes[row] += sum;
        });
  }
  std::vector<std::uint8_t> folds(data.rows());
  for (Index i = 0; i < data.rows(); ++i)
    folds[i] = std::uint8_t(Random(hashes[i] + seed)() % kFolds);
  return folds;
}

Vector weights_in_fold(const std::vector<std::uint8_t>& folds, Index fold, Weights weights) {
  Vector own(folds.size());
  for (Index i = 0; i < own.size(); ++i)
    own[i] = folds[i] != fold ? 0 : weights.data ? weights.data[i] : 1;
  return own;
}

std::vector<Moments> fold_moments(const DataView& x, const PcaOptions& options, Weights weights) {
  if (weights.data && weights.size != x.rows()) complete_rows(x, options, weights);
  const std::vector<std::uint8_t> folds = assign_folds(x, options.seed, options);
  try {
    if (!x.sparse()) return moments_by_copying(x, folds, options, weights);
    std::vector<Moments> moments;
    for (Index fold = 0; fold < kFolds; ++fold)
      moments.emplace_back(x, options, weights_in_fold(folds, fold, weights));
    return moments;
  } catch (const InvalidInput&) {
    complete_rows(x, options, weights);  // so that the error names the first such row of x
    throw;
  }
}

}  // namespace pcakit
