// Reading one stored number of any type.
#pragma once

#include <algorithm>

#include "kernels/simd.hpp"
#include "pcakit/data.hpp"

namespace pcakit {

/// Calls visit(S{}) with the C++ type S of `dtype`.
template <class Visit>
decltype(auto) visit_dtype(DType dtype, const Visit& visit) {
  // clang-format off
  switch (dtype) {
    case DType::u8: return visit(std::uint8_t{});
    case DType::i8: return visit(std::int8_t{});
    case DType::u16: return visit(std::uint16_t{});
    case DType::i16: return visit(std::int16_t{});
    case DType::u32: return visit(std::uint32_t{});
    case DType::i32: return visit(std::int32_t{});
    case DType::u64: return visit(std::uint64_t{});
    case DType::i64: return visit(std::int64_t{});
    case DType::f16: return visit(Eigen::half{});
    case DType::f32: return visit(float{});
    case DType::f64: return visit(double{});
    default: return visit(0.0L);
  }
  // clang-format on
}

inline Index size_of(DType dtype) {
  return visit_dtype(dtype, [](auto number) { return Index(sizeof number); });
}

/// Whether every value of S is a value of T.
template <class S, class T>
constexpr bool kFitsIn = std::is_integral_v<S> ? sizeof(S) < sizeof(T) : sizeof(S) <= sizeof(T);

template <class S>
PCAKIT_INLINE S read_number(const char* address, bool byte_swapped = false) {
  char bytes[sizeof(S)];
  std::memcpy(bytes, address, sizeof(S));
  if (byte_swapped) std::reverse(bytes, bytes + sizeof(S));
  S value;
  std::memcpy(static_cast<void*>(&value), bytes, sizeof(S));
  return value;
}

/// x − shift, with no digit of x lost before the subtraction.
template <class T, class S>
PCAKIT_INLINE T deviation(S x, T shift) {
  if constexpr (kFitsIn<S, T>) {
    return T(x) - shift;
  } else if constexpr (std::is_integral_v<S>) {
    const S low = x % 2048;  // leaves 53 bits at most
    return T((double(x - low) - shift) + double(low));
  } else {
    return T(x - shift);
  }
}

}  // namespace pcakit
