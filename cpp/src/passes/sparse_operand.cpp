#include "data/line_reader.hpp"
#include "passes/operand.hpp"
#include "passes/write_rows.hpp"

namespace pcakit {
namespace {

/// A stored entry costs about as much time as this many multiply-adds of the dense kernel.
constexpr double kEntryCost = 24;

/// A matrix with each row padded to whole vectors, since a sparse entry selects a row.
template <class T>
class VectorRows {
 public:
  VectorRows(Index rows, Index cols)
      : rows_(rows), cols_(cols), stride_(round_up(cols, kLanes<T>)), data_(rows * stride_) {}
  explicit VectorRows(const DenseRef& m) : VectorRows(m.rows(), m.cols()) {
    values() = m.cast<T>();
  }

  auto values() {
    using RowMajor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    return Eigen::Map<RowMajor, 0, Eigen::OuterStride<>>(data(), rows_, cols_,
                                                         Eigen::OuterStride<>(stride_));
  }
  Index stride() const { return stride_; }
  T* data() const { return data_.get(); }

 private:
  Index rows_, cols_, stride_;
  AlignedBuffer<T> data_;
};

/// Calls visit(first column, count) with the count of vectors as a type, four at most at a time.
template <class T, class Visit>
PCAKIT_INLINE void for_each_vector_group(Index stride, const Visit& visit) {
  Index col = 0;
  for (; col + 4 * kLanes<T> <= stride; col += 4 * kLanes<T>) {
    visit(col, std::integral_constant<int, 4>());
  }
  if (col + 2 * kLanes<T> <= stride) {
    visit(col, std::integral_constant<int, 2>());
    col += 2 * kLanes<T>;
  }
  if (col < stride) visit(col, std::integral_constant<int, 1>());
}

/// t += line·V
template <class T>
void gather(const typename LineReader<T>::Line& line, const VectorRows<T>& v, T* t) {
  const Index stride = v.stride(), size = line.size;
  for_each_vector_group<T>(stride, [&](Index col, auto count) {
    Vec<T> sums[2][count] = {};  // two chains of additions, to hide their latency
    const auto add = [&](Index e, Vec<T>* sum) {
      const T* row = v.data() + line.index[e] * stride + col;
      for (int i = 0; i < count; ++i) sum[i] += line.value[e] * load<Vec<T>>(row + i * kLanes<T>);
    };
    for (Index e = 0; e + 1 < size; e += 2) add(e, sums[0]), add(e + 1, sums[1]);
    if (size % 2) add(size - 1, sums[0]);
    for (int i = 0; i < count; ++i) {
      T* to = t + col + i * kLanes<T>;
      store(to, load<Vec<T>>(to) + (sums[0][i] + sums[1][i]));
    }
  });
}

/// Z += lineᵀ·t
template <class T>
void spread(const typename LineReader<T>::Line& line, const T* t, VectorRows<T>& z) {
  const Index stride = z.stride(), size = line.size;
  const std::uint32_t* index = line.index.data();
  const T* value = line.value.data();
  for_each_vector_group<T>(stride, [=, first = z.data()](Index col, auto count) {
    Vec<T> factors[count];
    for (int i = 0; i < count; ++i) factors[i] = load<Vec<T>>(t + col + i * kLanes<T>);
    for (Index e = 0; e < size; ++e) {
      T* row = first + index[e] * stride + col;
      const T x = value[e];
      for (int i = 0; i < count; ++i, row += kLanes<T>)
        store(row, load<Vec<T>>(row) + x * factors[i]);
    }
  });
}

/// Works on B = M − a·bᵀ a line of M at a time, and adds the rank-one term's share afterwards.
class SparseOperand final : public Operand {
 public:
  SparseOperand(const Sample& sample, Standardisation standardisation, bool transposed)
      : Operand(sample, std::move(standardisation), transposed) {}

  // Taken about the shifts alone: the offsets are what these sums are for.
  ColumnSums column_sums(Precision) const override {
    struct Part {
      Line<double> line;
      ColumnSums sums;
    };
    const auto reader = start_reading<double>();
    ColumnSums total(sample_.cols());
    team().reduce(
        short_sums(reader, kEntryCost * reader.mean_size(), 3 * sample_.cols()),
        [&] { return Part{Line<double>(cols()), ColumnSums(sample_.cols())}; },
        [&](Part& part, Index begin, Index end) {
          for (Index i = begin; i < end; ++i) {
            reader.read(i, part.line);
            for (Index e = 0; e < part.line.size; ++e) {
              const Index at = part.line.index[e], j = transposed_ ? i : at;
              const double x = part.line.value[e];
              part.sums.sum()[j] += x * (transposed_ ? reader.inner[at] : reader.outer[i]);
              part.sums.squares()[j] += x * x;
              part.sums.spread()[j] += std::abs(x);
            }
          }
        },
        [&](Part& part) { drain(part.sums.table, total.table); });
    return total;
  }

  // BᵀB = MᵀM − g·bᵀ − b·gᵀ, with g = Mᵀa − (aᵀa / 2)·b
  Scatter scatter(Precision precision, ColumnSums* sums, Products) const override {
    struct Part {
      Line<double> line;
      Dense products;  // the upper triangle of MᵀM, then Mᵀa
    };
    if (sums) *sums = column_sums(precision);
    const auto reader = start_reading<double>();
    const Index p = cols();
    Dense total = Dense::Zero(p, p + 1);
    team().reduce(
        short_sums(reader, kEntryCost * square(reader.mean_size() + 1) / 2, p * p),
        [&] { return Part{Line<double>(p), Dense::Zero(p, p + 1)}; },
        [&](Part& part, Index begin, Index end) {
          const std::uint32_t* index = part.line.index.data();
          const double* value = part.line.value.data();
          for (Index i = begin; i < end; ++i) {
            reader.read(i, part.line);
            for (Index e = 0; e < part.line.size; ++e) {
              double* column = &part.products(0, index[e]);
              const double x = value[e];
              for (Index f = 0; f <= e; ++f) column[index[f]] += x * value[f];
              part.products(index[e], p) += x * reader.outer[i];
            }
          }
        },
        [&](Part& part) { drain(part.products, total); });

    const Array& b = reader.inner;
    const Array g = total.col(p).array() - reader.outer.square().sum() / 2 * b;
    Scatter result{total.leftCols(p).transpose(), 32 * kEpsilon};
    for (Index j = 0; j < p; ++j) result.matrix.col(j).array() -= g * b[j] + b * g[j];
    mirror_lower_triangle(result.matrix);
    return result;
  }

  NormalProduct normal(const DenseRef& v, Precision precision, bool gram) const override {
    return visit_precision(precision, [&](auto t) { return normal_in<decltype(t)>(v, gram); });
  }

  bool multiply(const DenseRef& v, const Array& bias, Precision precision,
                const Output& out) const override {
    return visit_precision(precision,
                           [&](auto t) { return multiply_in<decltype(t)>(v, bias, out); });
  }

  // Each line's remainder is dense, and the rank-one term rides along as one more axis.
  std::optional<double> squares_outside(const DenseRef& v) const override {
    constexpr double kAffordable = 1e10, kPasses = 10;
    const double line_cost = double(cols() * (v.cols() + 8));
    const double pass_cost = kEntryCost * double(sample_.view().sparse()->stored * v.cols());
    if (line_cost * double(rows()) > kAffordable + kPasses * pass_cost) return std::nullopt;
    Dense axes(cols(), v.cols() + 1), scores(rows(), v.cols() + 1);
    scores.leftCols(v.cols()) = times(v);
    const auto reader = start_reading<double>();
    axes << v, reader.inner;
    scores.col(v.cols()) = reader.outer;
    Array squares(rows());
    team().for_each(
        Chunks(rows(), line_cost, 16), [&] { return Line<double>(cols()); },
        [&](Line<double>& line, Index begin, Index end) {
          for (const Range some : Tiling{{begin, end}, 16}) {
            Dense rest = axes * scores.middleRows(some.begin, some.size()).transpose();
            for (Index i = 0; i < some.size(); ++i) {
              reader.read(some.begin + i, line);
              for (Index e = 0; e < line.size; ++e) rest(line.index[e], i) -= line.value[e];
            }
            squares.segment(some.begin, some.size()) = rest.colwise().squaredNorm();
          }
        });
    return squares.sum();
  }

  Dense to_dense() const override {
    const auto reader = start_reading<double>();
    Dense all = -reader.outer.matrix() * reader.inner.matrix().transpose();
    Line<double> line(cols());
    for (Index i = 0; i < rows(); ++i) {
      reader.read(i, line);
      for (Index e = 0; e < line.size; ++e) all(i, line.index[e]) += line.value[e];
    }
    return all;
  }

 private:
  template <class T>
  using Line = typename LineReader<T>::Line;
  template <class T>
  using Row = Eigen::Matrix<T, 1, Eigen::Dynamic>;

  template <class T>
  LineReader<T> start_reading() const {
    begin_pass();
    return {sample_, standardisation_, !transposed_};
  }

  /// Chunks as short as repays merging `numbers` sums after each, since short sums round less.
  template <class T>
  static Chunks short_sums(const LineReader<T>& reader, double line_cost, Index numbers) {
    Chunks chunks(reader.lines(), line_cost + kEntryCost);
    chunks.size = std::max(std::min<Index>(chunks.size, 512),
                           Index(128 * double(numbers) / (line_cost + kEntryCost)) + 1);
    return chunks;
  }

  /// −bᵀV, padded like a row of V: the rank-one term adds aᵢ times it to row i of M·V.
  template <class T>
  static Row<T> centring_row(const LineReader<T>& reader, const DenseRef& v) {
    Row<T> row = Row<T>::Zero(round_up(v.cols(), kLanes<T>));
    row.head(v.cols()) = (-reader.inner.matrix().transpose() * v).template cast<T>();
    return row;
  }

  // BᵀT = MᵀT − b·(aᵀT)
  template <class T>
  NormalProduct normal_in(const DenseRef& v, bool want_gram) const {
    struct Part {
      Line<T> line;
      VectorRows<T> image;
      Row<double> outer_sum;
      Dense gram;
    };
    const auto reader = start_reading<T>();
    const Index p = cols(), k = v.cols(), side = want_gram ? k : 0;
    const VectorRows<T> packed(v);
    const Row<T> centring = centring_row(reader, v);
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> image =
        Dense::Zero(p, k);
    Row<double> outer_sum = Row<double>::Zero(k);
    Dense gram = Dense::Zero(side, side);
    const double cost = (kEntryCost + 4 * double(k)) * reader.mean_size() + double(side * side);
    team().reduce(
        short_sums(reader, cost, p * k),
        [&] { return Part{Line<T>(p), {p, k}, Row<double>::Zero(k), Dense::Zero(side, side)}; },
        [&](Part& part, Index begin, Index end) {
          Row<T> t(centring.size());
          for (Index i = begin; i < end; ++i) {
            reader.read(i, part.line);
            t = T(reader.outer[i]) * centring;
            gather(part.line, packed, t.data());
            spread(part.line, t.data(), part.image);
            const auto wide = t.head(k).template cast<double>();
            part.outer_sum += reader.outer[i] * wide;
            for (Index j = 0; j < side; ++j) part.gram.col(j) += wide[j] * wide.transpose();
          }
        },
        [&](Part& part) {
          drain(part.image.values(), image);
          drain(part.outer_sum, outer_sum);
          drain(part.gram, gram);
        });
    return {image - reader.inner.matrix().lazyProduct(outer_sum), std::move(gram)};
  }

  template <class T>
  bool multiply_in(const DenseRef& v, const Array& bias, const Output& out) const {
    constexpr Index kRows = 32;
    struct Part {
      Line<T> line;
      Panels<T> product;
    };
    const auto reader = start_reading<T>();
    const Index k = v.cols();
    const VectorRows<T> packed(v);
    const Panels<T> packed_bias(bias.matrix().transpose());
    const Row<T> centring = centring_row(reader, v);
    std::atomic<bool> finite{true};
    team().for_each(
        Chunks(rows(), (kEntryCost + 2 * double(k)) * (reader.mean_size() + 4), kRows),
        [&] { return Part{Line<T>(cols()), {kRows, k}}; },
        [&](Part& part, Index begin, Index end) {
          Row<T> t(centring.size());
          for (Index top = begin; top < end; top += kRows) {
            part.product.set_rows(std::min(kRows, end - top));
            for (Index i = 0; i < part.product.rows(); ++i) {
              reader.read(top + i, part.line);
              t = T(reader.outer[top + i]) * centring;
              gather(part.line, packed, t.data());
              for (Index j = 0; j < k; j += kLanes<T>)
                store(part.product.at(i, j), load<Vec<T>>(&t[j]));
            }
            if (!write_rows(part.product, packed_bias, top, 0, out)) finite = false;
          }
        });
    return finite;
  }
};

}  // namespace

std::unique_ptr<Operand> sparse_operand(const Sample& sample, Standardisation standardisation,
                                        bool transposed) {
  return std::make_unique<SparseOperand>(sample, std::move(standardisation), transposed);
}

}  // namespace pcakit
