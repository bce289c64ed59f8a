#include "regression/score_sums.hpp"

#include <numeric>

#include "moments/summarise.hpp"

namespace pcakit {
namespace {

/// The numbers in a block of sums, unless it takes more to repay factoring their scatter.
constexpr double kBlockOfSums = 1 << 20;

/// A sum of scores. If they are sparse it tracks which entries are in use, and so stays sparse.
class ScoreSum {
 public:
  explicit ScoreSum(const DesignRows& rows)
      : rows_(rows),
        values_(Array::Zero(rows.cols() + 1)),
        terms_(rows.is_sparse() ? rows.cols() : 0),
        in_use_(ceil_div(Index(terms_.size()), 64)) {}

  void add(const SparseLine<double>& line, double factor) {
    rows_.add(line, factor, values_.data());
    for (Index e = 0; rows_.is_sparse() && e < line.size; ++e) {
      const std::uint32_t j = line.index[e];
      ++terms_[j], in_use_[j / 64] |= std::uint64_t(1) << j % 64;
    }
  }

  /// Starts a sparse sum with these numbers in these columns.
  void start(const std::vector<Index>& cols, const double* numbers) {
    for (const Index j : cols)
      values_[j] = *numbers++, in_use_[j / 64] |= std::uint64_t(1) << j % 64;
  }

  /// Takes back a score that was added.
  void remove(const SparseLine<double>& line, double factor) {
    rows_.add(line, -factor, values_.data());
    for (Index e = 0; rows_.is_sparse() && e < line.size; ++e) {
      const std::uint32_t j = line.index[e];
      if (--terms_[j] == 0) values_[j] = 0, in_use_[j / 64] &= ~(std::uint64_t(1) << j % 64);
    }
  }

  void clear() {
    if (!rows_.is_sparse()) return void(values_.setZero());
    for_each_in_use([&](Index j) { values_[j] = 0, terms_[j] = 0; });
    std::fill(in_use_.begin(), in_use_.end(), 0);
    values_[rows_.cols()] = 0;
  }

  const Array& values() const { return values_; }

  /// Visits the columns of a sparse sum in ascending order, but not the last, which is the ones'.
  template <class Visit>
  void for_each_in_use(const Visit& visit) const {
    for (Index word = 0; word < Index(in_use_.size()); ++word) {
      for (std::uint64_t bits = in_use_[word]; bits; bits &= bits - 1)
        visit(64 * word + __builtin_ctzll(bits));
    }
  }

 private:
  const DesignRows& rows_;
  Array values_;
  std::vector<Index> terms_;
  std::vector<std::uint64_t> in_use_;  // a bit for each column that has terms
};

/// Sparse sums as the rows of a CSR matrix.
struct SparseSums {
  void add(const ScoreSum& sum) {
    const auto take = [&](Index j) { indices.push_back(j), values.push_back(sum.values()[j]); };
    sum.for_each_in_use(take);
    take(sum.values().size() - 1);
    starts.push_back(std::int64_t(values.size()));
  }

  /// Moves the rows of `other` to the end of these.
  void take(SparseSums& other) {
    const std::int64_t before = starts.back();
    for (std::size_t i = 1; i < other.starts.size(); ++i)
      starts.push_back(before + other.starts[i]);
    indices.insert(indices.end(), other.indices.begin(), other.indices.end());
    values.insert(values.end(), other.values.begin(), other.values.end());
    other.clear();
  }

  void clear() { values.clear(), indices.clear(), starts.resize(1); }

  DataView view(Index cols) const {
    return SparseBlock{values.data(), DType::f64,    indices.data(),
                       starts.data(), DType::i64,    Index(starts.size()) - 1,
                       cols,          starts.back(), true};
  }

  std::vector<double> values;
  std::vector<std::int64_t> indices, starts{0};
};

/// What one thread needs to form sums.
struct SumsPart {
  DesignRows::Cursor entering, leaving;
  ScoreSum sum;
  SparseSums finished{};
};

Moments moments_about_zero(const DataView& sums, Threads& threads) {
  return summarise(WeightedData::derived(sums, threads));
}

/// What there is to know of some sums before forming them.
struct SumsShape {
  Index count;
  double terms;    // the mean number of rows in a sum
  double reads;    // the mean number of rows to read for one
  Index shortest;  // the fewest sums that repay starting on them
  bool in_order;   // whether the rows are read in ascending order
};

/// form(part, sums, emit) must call emit() when part.sum holds each of that range of sums.
template <class Form>
Matrix root_of_sums(const DesignRows& rows, const SumsShape& shape, const Form& form) {
  Threads& threads = rows.threads();
  const Index width = rows.cols() + 1;
  const double size = std::min(double(width), shape.terms * rows.mean_size() + 1);
  const double cost = shape.reads * rows.cost() + kReadCost * size;
  const double entries = std::max(kBlockOfSums, 4 * square(double(width)));
  const Index height = std::min(shape.count, std::max(Index(entries / size), shape.shortest));
  const auto make = [&] {
    return SumsPart{DesignRows::Cursor(rows, shape.in_order),
                    DesignRows::Cursor(rows, shape.in_order), ScoreSum(rows)};
  };

  Moments total;
  SparseSums sparse;
  auto dense = unwritten<Matrix>(rows.is_sparse() ? 0 : height, width);
  for (const Range block : Tiling{{0, shape.count}, height}) {
    threads.monitor.set_stage(double(block.begin) / double(shape.count));
    sparse.clear();
    threads.reduce(
        Chunks(block.size(), cost, shape.shortest), make,
        [&](SumsPart& part, Index begin, Index end) {
          Index row = begin;
          form(part, Range{block.begin + begin, block.begin + end}, [&] {
            if (rows.is_sparse()) return part.finished.add(part.sum);
            dense.row(row++) = part.sum.values().matrix().transpose();
          });
        },
        [&](SumsPart& part) { sparse.take(part.finished); });
    const DataView sums =
        rows.is_sparse() ? sparse.view(width) : DataView(dense.data(), block.size(), width);
    total.merge(moments_about_zero(sums, threads), threads.monitor.options());
  }
  threads.monitor.set_stage(std::nullopt);
  return total.root();
}

// Reading the rows in their own order is 3 to 10 times as fast as going cluster by cluster.
// add(line, factor, sums) adds a row to the `width` sums of its cluster.
template <class Add>
Matrix sums_in_row_order(const DesignRows& rows, const Array& factors, const Clusters& clusters,
                         Index count, Index width, const Add& add) {
  Matrix total = zeros<Matrix>(count, width);
  Chunks chunks(rows.rows(), rows.cost());
  chunks.size = std::max(chunks.size, Index(kMergeCost * double(total.size()) / rows.cost()) + 1);
  chunks.state_bytes = 8 * double(total.size());
  rows.threads().reduce(
      chunks,
      [&] { return std::pair(DesignRows::Cursor(rows), zeros<Matrix>(count, total.cols())); },
      [&](auto& part, Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
          if (factors[i] != 0)
            add(part.first.read(i), factors[i], part.second.data() + clusters[i] * width);
        }
      },
      [&](auto& part) { drain(part.second, total); });
  return total;
}

}  // namespace

Matrix cluster_sums_root(const DesignRows& rows, const Array& factors, const Clusters& clusters,
                         Index count) {
  rows.threads().monitor.begin_pass();
  const Index width = rows.cols() + 1;
  if (double(count * width) <= kBlockOfSums) {
    Matrix sums = sums_in_row_order(
        rows, factors, clusters, count, width,
        [&](const auto& line, double factor, double* to) { rows.add(line, factor, to); });
    if (count <= 2 * width) return sums;
    return moments_about_zero(sums, rows.threads()).root();
  }

  // A counting sort. Filling in `order` moves each cluster's start to where it belongs.
  std::vector<Index> starts(count + 2, 0);
  for (Index i = 0; i < rows.rows(); ++i) {
    if (factors[i] != 0) ++starts[clusters[i] + 2];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> order(starts.back());
  for (Index i = 0; i < rows.rows(); ++i) {
    if (factors[i] != 0) order[starts[clusters[i] + 1]++] = i;
  }

  const double terms = double(order.size()) / double(count);
  const SumsShape shape{count, terms, terms, 1, std::is_sorted(order.begin(), order.end())};
  // Beside long factors the dense columns may still be few enough to sum in the rows' order. For
  // 50,000 scattered clusters, that halves the time of a fit with its errors.
  const Index leading = Index(rows.dense_cols().size());
  const bool apart =
      rows.has_levels() && !shape.in_order && double(count * leading) <= kBlockOfSums;
  const auto add_leading = [=](const auto& line, double factor, double* __restrict to) {
    for (Index j = 0; j < leading; ++j) to[j] += factor * line.value[j];
  };
  const Matrix dense =
      apart ? sums_in_row_order(rows, factors, clusters, count, leading, add_leading) : Matrix();
  return root_of_sums(rows, shape, [&](SumsPart& part, Range some, const auto& emit) {
    DesignRows::Cursor& cursor = part.entering;
    for (Index g = some.begin; g < some.end; ++g) {
      part.sum.clear();
      if (apart) part.sum.start(rows.dense_cols(), dense.data() + g * leading);
      for (Index at = starts[g]; at < starts[g + 1]; ++at)
        part.sum.add(apart ? cursor.read_levels(order[at]) : cursor.read(order[at]),
                     factors[order[at]]);
      emit();
    }
  });
}

// Window t ends at position t. Each chunk starts its sum afresh, so rounding does not build up.
Matrix window_sums_root(const DesignRows& rows, const Array& factors,
                        const std::vector<Index>& order, Index length) {
  rows.threads().monitor.begin_pass();
  const Index n = Index(order.size());
  const SumsShape shape{n + length - 1, double(length), 2, length, true};
  return root_of_sums(rows, shape, [&](SumsPart& part, Range some, const auto& emit) {
    part.sum.clear();
    for (Index t = std::max<Index>(some.begin - length + 1, 0); t < some.end; ++t) {
      if (t < n) part.sum.add(part.entering.read(order[t]), factors[order[t]]);
      if (t < some.begin) continue;
      emit();
      if (const Index first = t - length + 1; first >= 0)
        part.sum.remove(part.leaving.read(order[first]), factors[order[first]]);
    }
  });
}

}  // namespace pcakit
