#include "input/sparse_reader.hpp"
#include "matrix/long_sums.hpp"
#include "matrix/sparse_multiply.hpp"
#include "matrix/standardised_matrix.hpp"
#include "matrix/strip_scatter.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {
namespace {

/// Scatter::rounding in doubles. Entries that are not centred add up to more than dense ones do.
constexpr double kSparseRounding = 32 * kEpsilon;

/// Works on B = M − a·bᵀ a line of M at a time, and adds the rank-one term's share afterwards.
class SparseMatrix final : public StandardisedMatrix {
 public:
  SparseMatrix(const WeightedData& data, Standardisation standardisation, bool transposed)
      : StandardisedMatrix(data, std::move(standardisation), transposed) {}

  // The sums leave out the offsets, since it is from them that the offsets are found.
  ColumnSums column_sums(Precision) const override {
    struct Part {
      SparseLine<double> line;
      Eigen::Array3Xd sums;
      FinishedRuns<double> finished{};
    };
    const auto reader = start_reading<double>();
    const Index p = data_.cols();
    LongSums total(3 * p);
    threads().reduce(
        short_sums(reader, kEntryCost * reader.mean_size(), 3 * p),
        [&] { return Part{SparseLine<double>(cols()), Eigen::Array3Xd::Zero(3, p)}; },
        [&](Part& part, Index begin, Index end) {
          for (Index i = begin; i < end; ++i) {
            reader.read(i, part.line);
            const bool whole_line = !transposed_ && ends_runs(i);
            for (Index e = 0; e < part.line.size; ++e) {
              const Index at = part.line.index[e], j = transposed_ ? i : at;
              const double x = part.line.value[e];
              part.sums(0, j) += x * (transposed_ ? reader.inner[at] : reader.outer[i]);
              part.sums(1, j) += x * x;
              part.sums(2, j) += std::abs(x);
              if (whole_line || (transposed_ && e % 64 == 63)) {
                part.finished.take(part.sums.data(), 3 * j),
                    part.finished.take(part.sums.data(), 3 * j + 1);
              }
            }
          }
        },
        [&](Part& part) { total.absorb(part.sums.data(), part.finished); });
    ColumnSums sums(p);
    sums.table = total.finish(3).transpose();
    // The error of an infinite sum is NaN.
    sums.table = sums.table.isNaN().select(kInfinity, sums.table);
    return sums;
  }

  Scatter scatter(Precision precision, ColumnSums* wanted, ScatterPrecision) const override {
    const SparseReader<double> reader(data_, standardisation_, !transposed_);
    const double side = double(cols()), size = reader.mean_size();
    const bool floats = precision == Precision::single;
    if (rows() == 0 || cost_by_pairs(side, size) <= cost_by_strips(side, size, floats)) {
      if (wanted) *wanted = column_sums(precision);
      return scatter_by_pairs(reader);
    }
    ColumnSums sums(cols());
    Scatter result{visit_precision(precision,
                                   [&](auto t) {
                                     return scatter_by_strips(start_reading<decltype(t)>(), sums,
                                                              threads());
                                   }),
                   kSparseRounding};
    const Array error = result.matrix.diagonal().array() - sums.squares();
    subtract_rank_one_term(reader, sums.sum(), result.matrix);
    if (floats) result.rounding += measured_rounding(error, result.matrix.diagonal());
    // The error of an infinite sum is NaN.
    if (wanted) wanted->table = Eigen::ArrayX3d(sums.table.isNaN().select(kInfinity, sums.table));
    return result;
  }

  GramProduct gram_times(const MatrixRef& v, Precision precision, bool gram) const override {
    return visit_precision(precision, [&](auto t) { return gram_times_in<decltype(t)>(v, gram); });
  }

  bool multiply(const Multiplier& m, Precision precision, const Output& out) const override {
    // Columns serve as they are, where rows would have to be copied.
    const bool by_rows = !transposed_ && (data_.sparse_by_rows() || !data_.view().strips().empty());
    begin_pass();
    return visit_precision(precision, [&](auto t) {
      const SparseReader<decltype(t)> reader(data_, standardisation_, by_rows);
      return by_rows || transposed_ ? multiply_lines(reader, m, out, threads())
                                    : multiply_across_lines(reader, m, out, threads());
    });
  }

  // Each line's residual is formed densely. The rank-one term is treated as one more axis.
  std::optional<double> squares_outside(const MatrixRef& v) const override {
    const double line_cost = double(cols() * (v.cols() + 8));
    const double pass_cost = kEntryCost * double(data_.view().sparse()->stored * v.cols());
    if (line_cost * double(rows()) > kAffordableDenseWork + kAffordablePasses * pass_cost)
      return std::nullopt;
    ColMatrix axes(cols(), v.cols() + 1), scores(rows(), v.cols() + 1);
    scores.leftCols(v.cols()) = times(v);
    const auto reader = start_reading<double>();
    axes << v, reader.inner;
    scores.col(v.cols()) = reader.outer;
    Array squares(rows());
    threads().for_each(
        Chunks(rows(), line_cost, 16), [&] { return SparseLine<double>(cols()); },
        [&](SparseLine<double>& line, Index begin, Index end) {
          for (const Range some : Tiling{{begin, end}, 16}) {
            ColMatrix rest = axes * scores.middleRows(some.begin, some.size()).transpose();
            for (Index i = 0; i < some.size(); ++i) {
              reader.read(some.begin + i, line);
              for (Index e = 0; e < line.size; ++e) rest(line.index[e], i) -= line.value[e];
            }
            squares.segment(some.begin, some.size()) = rest.colwise().squaredNorm();
          }
        });
    return squares.sum();
  }

  ColMatrix to_dense() const override {
    const auto reader = start_reading<double>();
    ColMatrix all = -reader.outer.matrix() * reader.inner.matrix().transpose();
    SparseLine<double> line(cols());
    for (Index i = 0; i < rows(); ++i) {
      reader.read(i, line);
      for (Index e = 0; e < line.size; ++e) all(i, line.index[e]) += line.value[e];
    }
    return all;
  }

 private:
  template <class T>
  SparseReader<T> start_reading() const {
    begin_pass();
    return {data_, standardisation_, !transposed_};
  }

  /// Chunks as short as repays merging `numbers` sums after each.
  template <class T>
  static Chunks short_sums(const SparseReader<T>& reader, double line_cost, Index numbers) {
    Chunks chunks(reader.lines(), line_cost + kEntryCost);
    chunks.size = std::max(std::min<Index>(chunks.size, kShortSparseChunk),
                           Index(kMergeCost * double(numbers) / (line_cost + kEntryCost)) + 1);
    chunks.state_bytes = 8 * double(numbers);
    return chunks;
  }

  /// Multiplies each entry by the others of its line, which suits lines that are nearly empty.
  Scatter scatter_by_pairs(const SparseReader<double>& reader) const {
    struct Part {
      SparseLine<double> line;
      ColMatrix products;  // each product of MᵀM in one triangle or the other, then Mᵀa
      FinishedRuns<double> finished{};
    };
    begin_pass();
    const Index p = cols();
    LongSums products(p * (p + 1));
    threads().reduce(
        short_sums(reader, kEntryCost * square(reader.mean_size() + 1) / 2, p * p),
        [&] { return Part{SparseLine<double>(p), ColMatrix::Zero(p, p + 1)}; },
        [&](Part& part, Index begin, Index end) {
          for (Index i = begin; i < end; ++i) {
            reader.read(i, part.line);
            const std::uint32_t* index = part.line.index;
            const double* value = part.line.value;
            for (Index e = 0; e < part.line.size; ++e) {
              double* column = &part.products(0, index[e]);
              const double x = value[e];
              for (Index f = 0; f <= e; ++f) column[index[f]] += x * value[f];
              part.products(index[e], p) += x * reader.outer[i];
            }
            for (Index e = 0, size = ends_runs(i) ? part.line.size : 0; e < size; ++e) {
              for (Index f = 0; f <= e; ++f)
                part.finished.take(part.products.data(), index[e] * p + index[f]);
              part.finished.take(part.products.data(), p * p + index[e]);
            }
          }
        },
        [&](Part& part) { products.absorb(part.products.data(), part.finished); });

    const Eigen::Map<const ColMatrix> total = products.finish(p);
    Scatter result{reordered<ColMatrix>(total.leftCols(p).transpose()), kSparseRounding};
    result.matrix += total.leftCols(p);
    result.matrix.diagonal() /= 2;
    subtract_rank_one_term(reader, total.col(p), result.matrix);
    return result;
  }

  /// Turns MᵀM into BᵀB = MᵀM − g·bᵀ − b·gᵀ, with g = Mᵀa − (aᵀa / 2)·b. `sums` is Mᵀa.
  void subtract_rank_one_term(const SparseReader<double>& reader, const Array& sums,
                              ColMatrix& matrix) const {
    const Array& b = reader.inner;
    if (b.isZero(0)) return;
    const double weight = transposed_ ? reader.outer.square().sum() : data_.weight();
    const Array g = sums - weight / 2 * b;
    for (Index j = 0; j < cols(); ++j) matrix.col(j).array() -= g * b[j] + b * g[j];
    mirror_lower_triangle(matrix);
  }

  // BᵀT = MᵀT − b·(aᵀT)
  template <class T>
  GramProduct gram_times_in(const MatrixRef& v, bool want_gram) const {
    struct Part {
      SparseLine<T> line;
      VectorRows<T> image;  // MᵀT
      ColMatrix small;      // Tᵀa, then TᵀT
      FinishedRuns<T> finished{};
      FinishedRuns<double> finished_small{};
    };
    const auto reader = start_reading<T>();
    const Index p = cols(), k = v.cols(), side = want_gram ? k : 0;
    const VectorRows<T> packed(v);
    const VectorRows<T> centring(-reader.inner.matrix().transpose() * v);
    const Index stride = packed.stride();
    LongSums image(p * stride), small(k * (1 + side));
    const double cost = (kEntryCost + 4 * double(k)) * reader.mean_size() + double(side * side);
    // An iteration needs fewer digits than a scatter matrix does, so its runs may be longer.
    constexpr Index kMeanRun = 256;
    const Chunks chunks = short_sums(reader, cost, p * k);
    threads().reduce(
        chunks, [&] { return Part{SparseLine<T>(p), {p, k}, ColMatrix::Zero(k, 1 + side)}; },
        [&](Part& part, Index begin, Index end) {
          VectorRows<T> t(1, k);
          for (Index i = begin; i < end; ++i) {
            reader.read(i, part.line);
            t.set_outer(&reader.outer[i], centring);
            gather(part.line, packed, t.at(0, 0));
            add_outer_product(part.line, t.at(0, 0), part.image);
            const auto wide =
                Eigen::Map<const Eigen::VectorX<T>>(t.at(0, 0), k).template cast<double>();
            part.small.col(0) += reader.outer[i] * wide;
            for (Index j = 0; j < side; ++j) part.small.col(1 + j) += wide[j] * wide;
            if (chunks.size <= 2 * kMeanRun || !ends_runs(i, kMeanRun)) continue;
            for (Index e = 0; e < part.line.size; ++e) {
              for (Index j = 0; j < k; ++j)
                part.finished.take(part.image.at(0, 0), part.line.index[e] * stride + j);
            }
            for (Index at = 0; at < part.small.size(); ++at)
              part.finished_small.take(part.small.data(), at);
          }
        },
        [&](Part& part) {
          image.absorb(part.image.at(0, 0), part.finished);
          small.absorb(part.small.data(), part.finished_small);
        });
    const ColMatrix sums = small.finish(k);
    return {image.finish(stride).topRows(k).transpose() -
                reader.inner.matrix().lazyProduct(sums.col(0).transpose()),
            sums.rightCols(side)};
  }
};

}  // namespace

std::unique_ptr<StandardisedMatrix> standardise_sparse(const WeightedData& data,
                                                       Standardisation standardisation,
                                                       bool transposed) {
  return std::make_unique<SparseMatrix>(data, std::move(standardisation), transposed);
}

}  // namespace pcakit
