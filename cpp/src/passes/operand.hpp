// The standardised data as the solvers see it: a matrix B that can only be multiplied.
#pragma once

#include <memory>

#include "data/sample.hpp"
#include "data/standardisation.hpp"
#include "passes/multiplier.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {

/// The type that products are formed in. Long sums are always in double.
enum class Precision { single, full };

/// How a pass in single precision forms the scatter matrix. In full precision it is always plain.
enum class Products {
  none,
  plain,
  of_bytes,  ///< The entries are differences of bytes, and multiply exactly as small integers.
  coarse,    ///< The entries are rounded to 16 bits at random. Dense data only.
};

/// Sums down each column of the standardised data A.
struct ColumnSums {
  explicit ColumnSums(Index cols) : table(Eigen::ArrayX3d::Zero(cols, 3)) {}
  auto sum() { return table.col(0); }      ///< Σ √w·a
  auto squares() { return table.col(1); }  ///< Σ a²
  auto spread() { return table.col(2); }   ///< Σ |a|, which does not underflow
  Eigen::ArrayX3d table;
};

struct Scatter {
  Dense matrix;
  /// The error of entry (i, j), relative to the lengths of columns i and j.
  double rounding = 8 * kEpsilon;
  /// Empty, unless this is the scatter of B plus independent noise. Then its variance in each
  /// column is at most this.
  Array noise{};
  /// Empty, or the m whose m·mᵀ was subtracted to move the centre. Equal products round alike, so
  /// for data of few distinct values its share of the error does not average out.
  Array lever{};
};

/// Bᵀ·T and, if asked for, Tᵀ·T, where T = B·V.
struct NormalProduct {
  Dense image, gram;
};

/// Each method is one threaded pass, whose result does not depend on the number of threads.
class Operand {
 public:
  virtual ~Operand() = default;

  Index rows() const { return transposed_ ? sample_.cols() : sample_.rows(); }
  Index cols() const { return transposed_ ? sample_.rows() : sample_.cols(); }
  Team& team() const { return sample_.team(); }

  /// The sums of the data's columns. Dense data must not be transposed.
  virtual ColumnSums column_sums(Precision precision) const = 0;

  /// Bᵀ·B, and the column sums from the same pass if B is not transposed.
  virtual Scatter scatter(Precision precision, ColumnSums* sums = nullptr,
                          Products products = Products::plain) const = 0;

  virtual NormalProduct normal(const DenseRef& v, Precision precision, bool gram) const = 0;

  /// out = B·V + biasᵀ. Returns whether all of it is finite.
  virtual bool multiply(const Multiplier& m, Precision precision, const Output& out) const = 0;

  /// ‖B − B·V·Vᵀ‖² for an orthonormal V, without cancellation. Nothing if B is so sparse that it
  /// would take far longer than a pass.
  virtual std::optional<double> squares_outside(const DenseRef& v) const = 0;

  /// B itself.
  virtual Dense to_dense() const = 0;

  /// B·V
  Dense times(const DenseRef& v, Precision precision = Precision::full) const {
    auto product = unwritten<Dense>(rows(), v.cols());
    multiply(Multiplier(v), precision, product);
    return product;
  }

 protected:
  Operand(const Sample& sample, Standardisation standardisation, bool transposed)
      : sample_(sample), standardisation_(std::move(standardisation)), transposed_(transposed) {}

  void begin_pass() const {
    if (sample_.is_data()) team().begin_pass();
  }

  const Sample& sample_;
  const Standardisation standardisation_;
  const bool transposed_;
};

std::unique_ptr<Operand> dense_operand(const Sample&, Standardisation, bool transposed);
std::unique_ptr<Operand> sparse_operand(const Sample&, Standardisation, bool transposed);

/// Operand::multiply() for dense data, with a standardisation that serves many views.
bool dense_multiply(const DataView& view, const Standardisation& s, bool transposed,
                    const Multiplier& m, Precision precision, const Output& out, Team& team);

/// B is the standardised sample, or its transpose. The sample must outlive it.
inline std::unique_ptr<Operand> make_operand(const Sample& sample, Standardisation standardisation,
                                             bool transposed = false) {
  standardisation.weights = sample.weights();
  return (sample.view().sparse() ? sparse_operand : dense_operand)(
      sample, std::move(standardisation), transposed);
}

/// A matrix of our own as an operand, for its threads and its kernel.
class MatrixOperand {
 public:
  MatrixOperand(const DataView& matrix, Team& team)
      : sample_(Sample::derived(matrix, team)),
        operand_(make_operand(sample_, Standardisation::identity(matrix.cols()))) {}

  const Operand& operator*() const { return *operand_; }
  const Operand* operator->() const { return operand_.get(); }

 private:
  Sample sample_;
  std::unique_ptr<Operand> operand_;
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

inline void mirror_lower_triangle(Dense& m) {
  constexpr Index kBlock = 16;  // so that the rows being read stay in cache
  for (Index left = 0; left < m.cols(); left += kBlock) {
    for (Index i = left + 1; i < m.rows(); ++i) {
      for (Index j = left; j < std::min(i, left + kBlock); ++j) m(j, i) = m(i, j);
    }
  }
}

}  // namespace pcakit
