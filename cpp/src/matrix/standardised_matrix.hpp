// The standardised data as the solvers see it: a matrix B that can only be multiplied.
#pragma once

#include <memory>

#include "input/standardisation.hpp"
#include "input/weighted_data.hpp"
#include "matrix/multiplier.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {

/// The type that products are formed in. Long sums are always in double.
enum class Precision { single, full };

/// Single precision needs a larger mean weight, so that the weights' roots lie well within its
/// range.
constexpr double kLeastWeightForFloats = 1e-20;

/// How a pass in single precision forms the scatter matrix. In full precision it is always plain.
enum class ScatterPrecision {
  none,
  plain,
  bytes,  ///< The entries are differences of bytes, and multiply exactly as small integers.
  int16,  ///< The entries are rounded to 16 bits at random. Dense data only.
};

/// Sums down each column of the standardised data A.
struct ColumnSums {
  explicit ColumnSums(Index cols) : table(Eigen::ArrayX3d::Zero(cols, 3)) {}
  auto sum() { return table.col(0); }       ///< Σ √w·a
  auto squares() { return table.col(1); }   ///< Σ a²
  auto absolute() { return table.col(2); }  ///< Σ |a|, which does not underflow
  Eigen::ArrayX3d table;
};

struct Scatter {
  /// The columns' sums of squares as they were multiplied, before any mean term was subtracted.
  Array summed_squares() const {
    return mean_term.size() > 0 ? Array(matrix.diagonal().array() + mean_term.square())
                                : Array(matrix.diagonal());
  }
  /// The error of the trace, relative to it.
  double trace_rounding() const {
    return rounding * (1 + mean_term.square().sum() / matrix.trace());
  }

  ColMatrix matrix;
  /// The error of entry (i, j), relative to the roots of summed_squares() i and j.
  double rounding = 8 * kEpsilon;
  /// Empty, unless this is the scatter of B plus independent noise. Then its variance in each
  /// column is at most this.
  Array noise{};
  /// Empty, or the m whose m·mᵀ was subtracted to move the centre. Equal products round alike, so
  /// for data of few distinct values its share of the error does not average out.
  Array mean_term{};
};

/// Scatter::rounding of products in floats. The diagonal has the largest partial sums, and so the
/// most rounding. Its `error` is how far it is from the same `squares` summed with more care.
inline double measured_rounding(const Array& error, const Array& squares) {
  return 2 * (error.abs() * reciprocal(squares)).maxCoeff();
}

/// Bᵀ·T and, if asked for, Tᵀ·T, where T = B·V.
struct GramProduct {
  ColMatrix image, gram;
};

/// Each method is one threaded pass, whose result does not depend on the number of threads.
class StandardisedMatrix {
 public:
  virtual ~StandardisedMatrix() = default;

  Index rows() const { return transposed_ ? data_.cols() : data_.rows(); }
  Index cols() const { return transposed_ ? data_.rows() : data_.cols(); }
  Threads& threads() const { return data_.threads(); }

  /// The sums of the data's columns. Dense data must not be transposed.
  virtual ColumnSums column_sums(Precision precision) const = 0;

  /// Bᵀ·B, and the column sums from the same pass if B is not transposed.
  virtual Scatter scatter(Precision precision, ColumnSums* sums = nullptr,
                          ScatterPrecision products = ScatterPrecision::plain) const = 0;

  /// Bᵀ·B·V, without forming Bᵀ·B.
  virtual GramProduct gram_times(const MatrixRef& v, Precision precision, bool gram) const = 0;

  /// out = B·V + biasᵀ. Returns whether all of it is finite.
  virtual bool multiply(const Multiplier& m, Precision precision, const Output& out) const = 0;

  /// ‖B − B·V·Vᵀ‖² for an orthonormal V, without cancellation. Nothing if B is so sparse that it
  /// would take far longer than a pass.
  virtual std::optional<double> squares_outside(const MatrixRef& v) const = 0;

  /// B as an ordinary matrix.
  virtual ColMatrix to_dense() const = 0;

  /// B·V
  ColMatrix times(const MatrixRef& v, Precision precision = Precision::full) const {
    auto product = unwritten<ColMatrix>(rows(), v.cols());
    multiply(Multiplier(v), precision, product);
    return product;
  }

 protected:
  StandardisedMatrix(const WeightedData& data, Standardisation standardisation, bool transposed)
      : data_(data), standardisation_(std::move(standardisation)), transposed_(transposed) {}

  void begin_pass() const {
    if (data_.is_data()) threads().monitor.begin_pass();
  }

  const WeightedData& data_;
  const Standardisation standardisation_;
  const bool transposed_;
};

std::unique_ptr<StandardisedMatrix> standardise_dense(const WeightedData&, Standardisation,
                                                      bool transposed);
std::unique_ptr<StandardisedMatrix> standardise_sparse(const WeightedData&, Standardisation,
                                                       bool transposed);
std::unique_ptr<StandardisedMatrix> standardise_parts(const WeightedData&, Standardisation,
                                                      bool transposed);
std::unique_ptr<StandardisedMatrix> standardise_factors(const WeightedData&, Standardisation);

/// StandardisedMatrix::multiply() for dense data, with a standardisation that serves many views.
bool dense_multiply(const DataView& view, const Standardisation& s, bool transposed,
                    const Multiplier& m, Precision precision, const Output& out, Threads& threads);

/// B is the standardised data, or its transpose. The data must outlive it.
inline std::unique_ptr<StandardisedMatrix> standardise(const WeightedData& data,
                                                       Standardisation standardisation,
                                                       bool transposed = false) {
  standardisation.weights = data.weights();
  if (!data.parts() && !data.view().sparse() && !transposed && has_long_factor(data.view()))
    return standardise_factors(data, std::move(standardisation));
  const auto make = data.parts()           ? standardise_parts
                    : data.view().sparse() ? standardise_sparse
                                           : standardise_dense;
  return make(data, std::move(standardisation), transposed);
}

/// An ordinary matrix, or its transpose, behind the same interface, so that it gets the threads and
/// the kernels.
class PlainMatrix {
 public:
  PlainMatrix(const DataView& matrix, Threads& threads, bool transposed = false)
      : data_(WeightedData::derived(matrix, threads)),
        standardised_(standardise(data_, Standardisation::identity(matrix.cols()), transposed)) {}

  const StandardisedMatrix& operator*() const { return *standardised_; }
  const StandardisedMatrix* operator->() const { return standardised_.get(); }

 private:
  WeightedData data_;
  std::unique_ptr<StandardisedMatrix> standardised_;
};

/// Calls visit(T{}) with the type T of `precision`.
template <class Visit>
decltype(auto) visit_precision(Precision precision, const Visit& visit) {
  return precision == Precision::single ? visit(float{}) : visit(double{});
}

/// Adds one thread's sums to the total, and clears them for their next use.
template <class Part, class Total>
void drain(Part&& part, Total& total) {
  total += part.template cast<double>();
  part.setZero();
}

inline void mirror_lower_triangle(ColMatrix& m) {
  constexpr Index kBlock = 16;  // so that the rows being read stay in cache
  for (Index left = 0; left < m.cols(); left += kBlock) {
    for (Index i = left + 1; i < m.rows(); ++i) {
      for (Index j = left; j < std::min(i, left + kBlock); ++j) m(j, i) = m(i, j);
    }
  }
}

}  // namespace pcakit
