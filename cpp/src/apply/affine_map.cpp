#include "pcakit/affine_map.hpp"

#include "matrix/standardised_matrix.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {
namespace {

constexpr char kOverflow[] = "the values are too large: the result overflows";

/// The one block that a dense view consists of, if it is so simple.
const DenseBlock* only_block(const DataView& x) {
  const bool simple = !x.sparse() && x.strips().size() == 1 && x.strips()[0].blocks.size() == 1;
  return simple && !x.strips()[0].blocks[0].first_level ? &x.strips()[0].blocks[0] : nullptr;
}

}  // namespace

/// The numbers of a map, and each way to apply them. Those that map many rows return whether the
/// result is finite.
class AffineMap::Plan {
 public:
  Plan(Centre c, Matrix w, Vector b)
      : centre(std::move(c)),
        weights(std::move(w)),
        bias(std::move(b)),
        centring_{centre.high, centre.low, Array::Ones(weights.cols())},
        multiplier_(weights.transpose(), bias) {}

  template <class T>
  void map_row(const T* x, T* out) const {
    // The deviations go through the stack, a slice at a time.
    constexpr Index kSlice = 2048;
    const Index k = weights.rows(), p = weights.cols();
    alignas(kCacheLine) double deviations[kSlice];
    for (Index i = 0; i < k; ++i) {
      double sum = 0;
      for (Index first = 0; first < p; first += kSlice) {
        const Index size = std::min(kSlice, p - first);
        Eigen::Map<Eigen::RowVectorXd> slice(deviations, size);
        for (Index j = 0; (i == 0 || p > kSlice) && j < size; ++j) {
          slice[j] = centring_(first + j, double(x[first + j]));
        }
        sum += slice.dot(weights.row(i).segment(first, size));
      }
      out[i] = T(sum + bias[i]);
    }
    if (std::all_of(out, out + k, [](T y) { return std::isfinite(y); })) return;
    for (Index j = 0; j < weights.cols(); ++j) {
      if (!std::isfinite(x[j])) throw NonFinite(0, j, std::isnan(x[j]));
    }
    throw InvalidInput(kOverflow);
  }

  bool map_dense(const DataView& x, const Output& out, Threads& threads) const {
    threads.monitor.begin_pass();
    // Short rows with few results would leave most lanes idle. If they follow each other in memory,
    // several are mapped as one, which is 2 to 4 times as fast for 2 to 4 columns.
    const Index n = x.rows(), p = x.cols(), k = out.cols;
    const Index lanes = out.is_float ? kLanes<float> : kLanes<double>;
    const DenseBlock* block = only_block(x);
    const bool joins = n >= 64 && 2 * k <= lanes && p <= lanes && block &&
                       block->row_stride == p * block->col_stride && out.row_stride == k &&
                       (k == 1 || out.col_stride == 1);
    if (!joins) return multiply(x, out, threads);
    return out.is_float ? map_joined<float>(*block, out, threads)
                        : map_joined<double>(*block, out, threads);
  }

  bool map_factors(const WeightedData& x, const Output& out) const {
    return standardise(x, centring_)->multiply(multiplier_, Precision::full, out);
  }

  bool map_sparse(const WeightedData& x, const Output& out) const {
    // Subtracting a centre after multiplying keeps a column sparse, but loses its digits if the
    // centre is large. Then the column is seldom zero, and so costs little to centre beforehand.
    Standardisation centring = centring_;
    const Array filled = filled_share(x.sparse(x.sparse_by_rows()));
    for (Index j = 0; j < filled.size(); ++j) {
      if (filled[j] < 0.9) centring.offset[j] += std::exchange(centring.shift[j], 0.0);
    }
    const auto standardised = standardise(x, std::move(centring));
    return in_least_precision(x.view(), out, [&](Precision precision) {
      return standardised->multiply(multiplier_, precision, out);
    });
  }

  const Centre centre;
  const Matrix weights;
  const Vector bias;

 private:
  /// The map of as many rows, laid end to end, as fill a vector of T with their results.
  template <class T>
  struct Joined {
    explicit Joined(const Plan& one)
        : count(kLanes<T> / one.weights.rows()), map(one.repeated(count)) {}
    Index count;
    AffineMap map;
  };

  AffineMap repeated(Index count) const {
    const Index k = weights.rows(), p = weights.cols();
    Matrix all = Matrix::Zero(count * k, count * p);
    for (Index i = 0; i < count; ++i) all.block(i * k, i * p, k, p) = weights;
    return {{centre.high.replicate(count, 1), centre.low.replicate(count, 1)},
            std::move(all),
            bias.replicate(count, 1)};
  }

  template <class T>
  bool map_joined(const DenseBlock& x, const Output& out, Threads& threads) const {
    const Joined<T>& joined = forms_.get<Joined<T>>(*this);
    const Index n = x.rows, count = joined.count;
    const auto map_from = [&](Index row, Index rows) {
      DenseBlock part = x;
      part.data = static_cast<const char*>(x.data) + row * x.row_stride;
      part.rows = rows, part.cols *= count, part.row_stride *= count;
      const Output to(static_cast<T*>(out.data) + row * out.cols, rows, count * out.cols);
      return joined.map.plan_->multiply(part, to, threads);
    };
    // The rows that are left over go with some that were mapped already. A NaN would spread to the
    // rows that it is joined with.
    return (map_from(0, n / count) && (n % count == 0 || map_from(n - count, 1))) ||
           multiply(x, out, threads);
  }

  bool multiply(const DataView& x, const Output& out, Threads& threads) const {
    return in_least_precision(x, out, [&](Precision precision) {
      return dense_multiply(x, centring_, false, multiplier_, precision, out, threads);
    });
  }

  /// Floats serve float32 data, unless the weights or the centre are near the ends of their range.
  template <class Multiply>
  bool in_least_precision(const DataView& x, const Output& out, const Multiply& attempt) const {
    const auto sizeable = [](double w) { return std::abs(w) > 1e-20; };
    if (out.is_float && x.is_float32() &&
        std::any_of(weights.data(), weights.data() + weights.size(), sizeable)) {
      if (attempt(Precision::single)) return true;
      if (weights.cwiseAbs().maxCoeff() <= 1e20 && centre.high.cwiseAbs().maxCoeff() <= 1e30)
        return false;
    }
    return attempt(Precision::full);
  }

  const Standardisation centring_;
  const Multiplier multiplier_;
  Memo forms_;
};

AffineMap::AffineMap(Centre centre, Matrix weights, Vector bias) {
  const Index k = weights.rows(), p = weights.cols();
  if (centre.high.size() != p || centre.low.size() != p || bias.size() != k) {
    throw InvalidInput("the parts of this model have sizes that disagree");
  }
  plan_ = std::make_shared<Plan>(std::move(centre), std::move(weights), std::move(bias));
}

const Centre& AffineMap::centre() const { return plan_->centre; }
const Matrix& AffineMap::weights() const { return plan_->weights; }
const Vector& AffineMap::bias() const { return plan_->bias; }

void AffineMap::apply_row(const double* x, double* out) const { plan_->map_row(x, out); }
void AffineMap::apply_row(const float* x, float* out) const { plan_->map_row(x, out); }

void AffineMap::apply(const DataView& x, const Output& out, const Options& options,
                      Weights row_weights) const {
  const Index k = weights().rows(), p = weights().cols();
  if (x.cols() != p)
    throw InvalidInput(text("X has ", x.cols(), " columns, but the model takes ", p));
  if (out.rows != x.rows() || out.cols != k) {
    throw InvalidInput(
        text("the output is ", out.rows, " × ", out.cols, ", not ", x.rows(), " × ", k));
  }
  if (x.rows() == 0 || k == 0) return;
  if (p == 0) {  // no components: every row is the bias
    const Matrix zeros = Matrix::Zero(x.rows(), 1);
    const Vector origin = Vector::Zero(1);
    return AffineMap({origin, origin}, Matrix::Zero(k, 1), bias()).apply(zeros, out, options);
  }

  Threads threads(options);
  const bool dense = !x.sparse() && !has_long_factor(x);
  if (dense && plan_->map_dense(x, out, threads)) return;
  const WeightedData data = WeightedData::of_every_row(x, threads);
  if (!dense && (x.sparse() ? plan_->map_sparse(data, out) : plan_->map_factors(data, out))) return;
  const std::vector<bool> complete = complete_rows(x, options, row_weights);
  for (Index i = 0; i < x.rows(); ++i) {
    if (!complete[i] || (row_weights.data && row_weights.data[i] == 0)) continue;
    for (Index j = 0, at = i * out.row_stride; j < k; ++j, at += out.col_stride) {
      const double y =
          out.is_float ? static_cast<float*>(out.data)[at] : static_cast<double*>(out.data)[at];
      if (!std::isfinite(y)) throw InvalidInput(kOverflow);
    }
  }
}

Matrix AffineMap::operator()(const DataView& x, const Options& options) const {
  require_memory(8 * double(x.rows()) * double(weights().rows()), "the result",
                 "pass fewer rows at a time");
  auto result = unwritten<Matrix>(x.rows(), weights().rows());
  apply(x, result, options);
  return result;
}

}  // namespace pcakit
