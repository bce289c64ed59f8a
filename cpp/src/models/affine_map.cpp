#include "pcakit/affine_map.hpp"

#include "data/non_finite.hpp"
#include "passes/operand.hpp"
#include "runtime/machine.hpp"

namespace pcakit {
namespace {

/// Returns whether the result is finite.
template <class T>
bool map_row(const AffineMap& map, const T* x, T* out) {
  // The deviations go through the stack, a slice at a time.
  constexpr Index kSlice = 2048;
  const Index k = map.weights.rows(), p = map.weights.cols();
  alignas(kCacheLine) double deviations[kSlice];
  for (Index i = 0; i < k; ++i) {
    double sum = 0;
    for (Index first = 0; first < p; first += kSlice) {
      const Index size = std::min(kSlice, p - first);
      Eigen::Map<Eigen::RowVectorXd> slice(deviations, size);
      for (Index j = 0; (i == 0 || p > kSlice) && j < size; ++j) {
        slice[j] = (x[first + j] - map.centre.high[first + j]) - map.centre.low[first + j];
      }
      sum += slice.dot(map.weights.row(i).segment(first, size));
    }
    out[i] = T(sum + map.bias[i]);
  }
  return std::all_of(out, out + k, [](T y) { return std::isfinite(y); });
}

/// Maps x row by row if it has too few to repay packing the weights. Returns whether it has, and
/// the results are finite.
template <class T>
bool map_few_rows(const AffineMap& map, const DataView& x, const Output& out) {
  if (x.rows() > 4 || x.sparse() || x.strips().size() != 1 || out.col_stride != 1) return false;
  const DenseBlock& block = x.strips().front().blocks.front();
  const auto address = reinterpret_cast<std::uintptr_t>(block.data);
  if (block.rows != x.rows() || block.dtype != dtype_of<T>() || block.byte_swapped ||
      block.col_stride != sizeof(T) || (address | block.row_stride) % sizeof(T) != 0) {
    return false;
  }
  for (Index i = 0; i < x.rows(); ++i) {
    const T* row = static_cast<const T*>(block.data) + i * block.row_stride / Index(sizeof(T));
    if (!map_row(map, row, static_cast<T*>(out.data) + i * out.row_stride)) return false;
  }
  return true;
}

template <class T>
void map_checked_row(const AffineMap& map, const T* x, T* out) {
  if (map_row(map, x, out)) return;
  for (Index j = 0; j < map.weights.cols(); ++j) {
    if (!std::isfinite(x[j])) throw NonFinite(0, j, std::isnan(x[j]));
  }
  throw InvalidInput("the values are too large: the result overflows");
}

/// Whether the largest weight is far above the smallest float.
bool has_sizeable_weight(const AffineMap& map) {
  const double* weights = map.weights.data();
  return std::any_of(weights, weights + map.weights.size(),
                     [](double w) { return std::abs(w) > 1e-20; });
}

bool may_overflow_floats(const AffineMap& map) {
  return map.weights.cwiseAbs().maxCoeff() > 1e20 || map.centre.high.cwiseAbs().maxCoeff() > 1e30;
}

/// Returns whether the result is finite.
bool map_sample(const AffineMap& map, const Sample& sample, const Output& out) {
  Standardisation centred{map.centre.high, map.centre.low, Array::Ones(sample.cols())};
  if (sample.view().sparse()) {
    // Subtracting a centre after multiplying keeps a column sparse, but loses its digits if the
    // centre is large. Then the column is seldom zero, and so costs little to centre beforehand.
    const Array filled = filled_share(sample.sparse(true));
    for (Index j = 0; j < filled.size(); ++j) {
      if (filled[j] < 0.9) centred.offset[j] += std::exchange(centred.shift[j], 0.0);
    }
  }
  const auto operand = make_operand(sample, std::move(centred));
  const auto multiply = [&](Precision precision) {
    return operand->multiply(map.weights.transpose(), map.bias, precision, out);
  };
  if (out.is_float && sample.view().is_float32() && has_sizeable_weight(map)) {
    const bool finite = multiply(Precision::single);
    if (finite || !may_overflow_floats(map)) return finite;
  }
  return multiply(Precision::full);
}

/// The map of `count` rows laid end to end.
AffineMap repeated(const AffineMap& map, Index count) {
  const Index k = map.weights.rows(), p = map.weights.cols();
  AffineMap all{{map.centre.high.replicate(count, 1), map.centre.low.replicate(count, 1)},
                Matrix::Zero(count * k, count * p),
                map.bias.replicate(count, 1)};
  for (Index i = 0; i < count; ++i) all.weights.block(i * k, i * p, k, p) = map.weights;
  return all;
}

/// Short rows with few results would leave most lanes idle. If they follow each other in memory,
/// this maps several as one row. Returns whether it has, and the results are finite.
bool map_joined_rows(const AffineMap& map, const DataView& x, const Output& out, Team& team) {
  const Index lanes = out.is_float ? kLanes<float> : kLanes<double>;
  const Index n = x.rows(), p = x.cols(), k = out.cols, count = lanes / k;
  if (n < 256 || count < 2 || p > lanes || x.sparse() || x.strips().size() != 1) return false;
  const DenseBlock& block = x.strips().front().blocks.front();
  if (block.rows != n || block.row_stride != p * block.col_stride || out.row_stride != k ||
      (k > 1 && out.col_stride != 1)) {
    return false;
  }
  const AffineMap joined = repeated(map, count);
  const auto map_from = [&](Index row, Index rows) {
    DenseBlock part = block;
    part.data = static_cast<const char*>(block.data) + row * block.row_stride;
    part.rows = rows, part.cols *= count, part.row_stride *= count;
    const Output to = out.is_float
                          ? Output(static_cast<float*>(out.data) + row * k, rows, count * k)
                          : Output(static_cast<double*>(out.data) + row * k, rows, count * k);
    return map_sample(joined, Sample::of_every_row(part, team), to);
  };
  // The rows that are left over go with some that were mapped already.
  return map_from(0, n / count) && (n % count == 0 || map_from(n - count, 1));
}

}  // namespace

void AffineMap::apply_row(const double* x, double* out) const { map_checked_row(*this, x, out); }

void AffineMap::apply_row(const float* x, float* out) const { map_checked_row(*this, x, out); }

void AffineMap::apply(const DataView& x, const Output& out, const Options& options) const {
  const Index k = weights.rows(), p = weights.cols();
  if (centre.high.size() != p || centre.low.size() != p || bias.size() != k) {
    throw InvalidInput("the parts of this model have sizes that disagree");
  }
  if (x.cols() != p)
    throw InvalidInput(text("X has ", x.cols(), " columns, but the model takes ", p));
  if (out.rows != x.rows() || out.cols != k) {
    throw InvalidInput(
        text("the output is ", out.rows, " × ", out.cols, ", not ", x.rows(), " × ", k));
  }
  if (x.rows() == 0 || k == 0) return;
  if ((out.is_float ? map_few_rows<float> : map_few_rows<double>)(*this, x, out)) return;
  if (p == 0) {  // no components: every row is the bias
    const Matrix zeros = Matrix::Zero(x.rows(), 1);
    const Vector origin = Vector::Zero(1);
    return AffineMap{{origin, origin}, Matrix::Zero(k, 1), bias}.apply(zeros, out, options);
  }

  Team team(options);
  if (map_joined_rows(*this, x, out, team)) return;
  const Sample sample = Sample::of_every_row(x, team);
  if (map_sample(*this, sample, out)) return;
  reject_unless_missing(sample, options.missing);
  if (options.missing == Missing::raise)
    throw InvalidInput("the values are too large: the result overflows");
}

Matrix AffineMap::operator()(const DataView& x, const Options& options) const {
  require_memory(8 * double(x.rows()) * double(weights.rows()), "the result",
                 "pass fewer rows at a time");
  auto result = unwritten<Matrix>(x.rows(), weights.rows());
  apply(x, result, options);
  return result;
}

}  // namespace pcakit
