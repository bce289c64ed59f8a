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

/// Whether floats hold the weights and the centre, with room for the products.
bool suits_floats(const AffineMap& map) {
  const double largest = map.weights.cwiseAbs().maxCoeff();
  return largest > 1e-20 && largest < 1e20 && map.centre.high.cwiseAbs().maxCoeff() < 1e30;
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
  const Sample sample = Sample::of_every_row(x, team);
  Standardisation centred{centre.high, centre.low, Array::Ones(p)};
  if (x.sparse()) {
    // Subtracting a centre after multiplying keeps a column sparse, but loses its digits if the
    // centre is large. Then the column is seldom zero, and so costs little to centre beforehand.
    const Array filled = filled_share(sample.sparse(true));
    for (Index j = 0; j < filled.size(); ++j) {
      if (filled[j] < 0.9) centred.offset[j] += std::exchange(centred.shift[j], 0.0);
    }
  }
  const auto operand = make_operand(sample, std::move(centred));
  const bool single = out.is_float && x.is_float32() && suits_floats(*this);
  if (operand->multiply(weights.transpose(), bias, single ? Precision::single : Precision::full,
                        out))
    return;

  reject_unless_missing(sample, options.missing);
  if (options.missing == Missing::raise)
    throw InvalidInput("the values are too large: the result overflows");
}

Matrix AffineMap::operator()(const DataView& x, const Options& options) const {
  require_memory(8 * double(x.rows()) * double(weights.rows()), "the result",
                 "pass fewer rows at a time");
  Matrix result(x.rows(), weights.rows());
  apply(x, result, options);
  return result;
}

}  // namespace pcakit
