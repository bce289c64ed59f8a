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

/// x − shift for 64-bit integers S, or vectors of them, given as unsigned bits.
template <class S, class Bits, class Doubles>
PCAKIT_INLINE Doubles wide_deviation(Bits x, Doubles shift) {
  // Each half becomes the last bits of a power of two, which is then subtracted.
  constexpr std::uint64_t kBias = std::is_signed_v<S> ? 1u << 31 : 0;
  constexpr std::uint64_t kTwoTo84 = 0x4530000000000000, kTwoTo52 = 0x4330000000000000;
  const Bits upper = (x >> 32) ^ (kTwoTo84 | kBias);
  const Bits lower = (x & 0xffffffff) | kTwoTo52;
  const Doubles high = load<Doubles>(&upper) - (0x1p84 + 0x1p32 * kBias);
  const Doubles low = load<Doubles>(&lower) - 0x1p52, nearest = high + low;
  return (nearest - shift) + (low - (nearest - high));
}

/// x − shift, with no digit of x lost before the subtraction.
template <class T, class S>
PCAKIT_INLINE T deviation(S x, T shift) {
  if constexpr (kFitsIn<S, T>) {
    return T(x) - shift;
  } else if constexpr (std::is_integral_v<S>) {
    return T(wide_deviation<S>(std::uint64_t(x), double(shift)));
  } else {
    return T(x - shift);
  }
}

/// The values of a vector of float16s, from their bits.
template <int Lanes>
PCAKIT_INLINE Vec<float, Lanes> from_halves(Vec<std::int32_t, Lanes> half) {
  using Floats = Vec<float, Lanes>;
  using Bits = Vec<std::uint32_t, Lanes>;
  const auto size = half & 0x7fff;
  // The exponent's bias grows from 15 to 127, and its highest value from 31 to 255.
  const auto normal = (size << 13) + (112 << 23) + ((size >= 0x7c00) & (112 << 23));
  const Floats value =
      size < 0x400 ? __builtin_convertvector(size, Floats) * 0x1p-24f : Floats(normal);
  return Floats(Bits(value) | Bits(half ^ size) << 16);
}

/// deviation() of kLanes<T> numbers that lie `step` bytes apart.
template <class T, class S>
PCAKIT_INLINE Vec<T> deviations(const char* from, Index step, Vec<T> shift) {
  const auto read = [=](auto wanted, auto stored) __attribute__((always_inline)) {
    return gather_as<decltype(wanted), decltype(stored), kLanes<T>>(from, step);
  };
  if constexpr (std::is_same_v<S, Eigen::half>) {
    const auto values = from_halves<kLanes<T>>(read(std::int32_t{}, std::uint16_t{}));
    return __builtin_convertvector(values, Vec<T>) - shift;
  } else if constexpr (kFitsIn<S, T>) {
    return read(T{}, S{}) - shift;
  } else {
    return wide_deviation<S>(read(std::uint64_t{}, std::uint64_t{}), shift);
  }
}

}  // namespace pcakit
