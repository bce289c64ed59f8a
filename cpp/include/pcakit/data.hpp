// Views of the caller's data. A view owns nothing: the data must outlive it.
#pragma once

#include <Eigen/SparseCore>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

#include "pcakit/types.hpp"

namespace pcakit {

enum class DType { u8, i8, u16, i16, u32, i32, u64, i64, f16, f32, f64, extended };

template <class T>
constexpr DType dtype_of() {
  static_assert(std::is_arithmetic_v<T>, "pcakit reads real numbers");
  if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::f32 : sizeof(T) == 8 ? DType::f64 : DType::extended;
  } else {
    constexpr int width = sizeof(T) == 1 ? 0 : sizeof(T) == 2 ? 1 : sizeof(T) == 4 ? 2 : 3;
    return static_cast<DType>(2 * width + std::is_signed_v<T>);
  }
}

/// A rectangle of one type. Strides are in bytes, and may be negative, zero or unaligned.
struct DenseBlock {
  const void* data;
  DType dtype;
  Index rows, cols;
  Index row_stride, col_stride;
  bool byte_swapped = false;
  /// Set by indicators(): `data` has one code for each row, and column j is that of this level + j.
  std::optional<Index> first_level{};
};

/// A factor as the indicator columns of `cols` levels from `first_level` on. Those columns are
/// never stored. A row of another level has only zeros, and a negative code is a missing value.
template <class T>
DenseBlock indicators(const T* codes, Index rows, Index cols, Index first_level = 1) {
  static_assert(std::is_integral_v<T>, "codes are integers");
  return {codes, dtype_of<T>(), rows, cols, sizeof(T), 0, false, first_level};
}

/// A CSR or CSC matrix. Indices may be unsorted, and duplicates add up.
struct SparseBlock {
  const void* values;  ///< `stored` numbers.
  DType dtype;
  const void* indices;  ///< `stored` positions within a row (CSR) or column (CSC).
  const void* starts;   ///< One offset for each row (CSR) or column (CSC), and the end.
  DType index_dtype;    ///< i32 or i64, for `indices`, `starts` and `counts`.
  Index rows, cols, stored;
  bool by_rows;                  ///< CSR rather than CSC.
  const void* counts = nullptr;  ///< Entries in each line, if gaps lie between the lines.
};

/// Rows of observations by columns of variables: an optional sparse block, then dense strips.
class PCAKIT_API DataView {
 public:
  /// Neighbouring columns, as blocks stacked from the top down.
  struct Strip {
    Index first_col, cols;
    std::vector<DenseBlock> blocks;
    std::vector<Index> first_rows;  ///< Of each block.
  };

  DataView() = default;
  DataView(const DenseBlock& block);
  DataView(const SparseBlock& block);
  /// Chunks of equal width, from the top down.
  explicit DataView(std::vector<DenseBlock> chunks);

  /// Contiguous row-major data.
  template <class T>
  DataView(const T* data, Index rows, Index cols)
      : DataView(DenseBlock{data, dtype_of<T>(), rows, cols, cols * bytes<T>, bytes<T>}) {}

  /// An Eigen matrix, array, map or block in either order.
  template <class Derived>
  DataView(const Eigen::DenseBase<Derived>& x) : DataView(block_of(x.derived())) {}

  /// An Eigen sparse matrix, vector or map in either order.
  template <class Derived>
  DataView(const Eigen::SparseCompressedBase<Derived>& x) {
    // A sparse vector stores no offsets, so the view holds the two of its one line.
    using Position = typename Derived::StorageIndex;
    const Position* starts = x.outerIndexPtr();
    std::shared_ptr<const std::array<Position, 2>> own;
    if (!starts) {
      own.reset(new std::array<Position, 2>{0, Position(x.nonZeros())});
      starts = own->data();
    }
    *this = SparseBlock{x.valuePtr(),
                        dtype_of<typename Derived::Scalar>(),
                        x.innerIndexPtr(),
                        starts,
                        dtype_of<Position>(),
                        x.rows(),
                        x.cols(),
                        starts[x.outerSize()],
                        bool(Derived::IsRowMajor),
                        x.innerNonZeroPtr()};
    starts_ = std::move(own);
  }

  /// Adds the dense columns of `right`, which must have as many rows.
  DataView& append(const DataView& right);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  const std::optional<SparseBlock>& sparse() const { return sparse_; }
  const std::vector<Strip>& strips() const { return strips_; }

  /// Whether every column is float32 or float16, so that float32 accuracy is all that is promised.
  bool is_float32() const;
  /// Whether, for most of the dense columns, a row lies together in memory.
  bool is_row_major() const;

 private:
  template <class T>
  static constexpr Index bytes = sizeof(T);

  template <class Derived>
  static DenseBlock block_of(const Derived& x) {
    static_assert(Derived::Flags & Eigen::DirectAccessBit, "call .eval() on an expression first");
    using T = typename Derived::Scalar;
    return {x.data(),
            dtype_of<T>(),
            x.rows(),
            x.cols(),
            x.rowStride() * bytes<T>,
            x.colStride() * bytes<T>};
  }

  Index rows_ = 0, cols_ = 0;
  std::optional<SparseBlock> sparse_;
  std::vector<Strip> strips_;
  std::shared_ptr<const void> starts_;
};

/// One non-negative weight for each row, or none. A row of weight 0 is never looked at.
struct Weights {
  Weights() = default;
  Weights(const double* values, Index count) : data(values), size(count) {}
  template <class Derived>
  Weights(const Eigen::PlainObjectBase<Derived>& w) : data(w.data()), size(w.size()) {}

  const double* data = nullptr;
  Index size = 0;
};

/// Whether each row has no NaN, in x or in its weight. A row of weight 0 counts as complete. Throws
/// as a fit would: for a bad weight, for infinity, and for NaN unless such rows may be dropped.
PCAKIT_API std::vector<bool> complete_rows(const DataView& x, const Options& options = {},
                                           Weights weights = {});

/// The caller's buffer for a result, of floats or doubles. Strides are in elements.
struct Output {
  /// Contiguous and row-major.
  template <class T>
  Output(T* buffer, Index n, Index p)
      : data(buffer), is_float(check<T>()), rows(n), cols(p), row_stride(p), col_stride(1) {}

  template <class Derived>
  Output(Eigen::DenseBase<Derived>& x) : Output(x.derived().data(), x.rows(), x.cols()) {
    row_stride = x.derived().rowStride();
    col_stride = x.derived().colStride();
  }

  void* data;
  bool is_float;
  Index rows, cols, row_stride, col_stride;

 private:
  template <class T>
  static constexpr bool check() {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>);
    return std::is_same_v<T, float>;
  }
};

}  // namespace pcakit
