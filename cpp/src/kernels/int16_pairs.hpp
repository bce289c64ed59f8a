// Products of 16-bit integers, which x86 forms twice as fast as those of floats, and of small
// bytes.
#pragma once

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "kernels/simd.hpp"

namespace pcakit {

/// Two 16-bit integers: one column of two rows.
using Int16Pair = std::int32_t;

#ifdef __SSE2__
constexpr bool kPairsAreFast = true;
#else
constexpr bool kPairsAreFast = false;
#endif

/// Lane by lane, the product of the low halves plus that of the high halves.
PCAKIT_INLINE Vec<Int16Pair> dot_pairs(Vec<Int16Pair> a, Vec<Int16Pair> b) {
#if defined(__AVX512BW__)
  return Vec<Int16Pair>(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__) && !defined(PCAKIT_WIDE_TILES)
  return Vec<Int16Pair>(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#elif defined(__SSE2__) && !defined(__AVX__) && !defined(PCAKIT_WIDE_TILES)
  return Vec<Int16Pair>(_mm_madd_epi16(__m128i(a), __m128i(b)));
#else
  const auto low = [](Vec<Int16Pair> x) { return ((x & 0xffff) ^ 0x8000) - 0x8000; };
  return low(a) * low(b) + (a >> 16) * (b >> 16);
#endif
}

/// Four bytes of at most kLargestInQuad: one column of four rows.
using ByteQuad = std::uint32_t;
/// The sums of 128 quads of such numbers stay within 16 bits.
constexpr int kLargestInQuad = 15;

/// Lane by lane, the products of the two low bytes in the low half, and the others' in the high.
PCAKIT_INLINE Vec<ByteQuad> dot_quads(Vec<ByteQuad> a, Vec<ByteQuad> b) {
#if defined(__AVX512BW__)
  return Vec<ByteQuad>(_mm512_maddubs_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__) && !defined(PCAKIT_WIDE_TILES)
  return Vec<ByteQuad>(_mm256_maddubs_epi16(__m256i(a), __m256i(b)));
#else
  using Halves = Vec<std::uint16_t>;
  return Vec<ByteQuad>((Halves(a) & 0xff) * (Halves(b) & 0xff) +
                       (Halves(a) >> 8) * (Halves(b) >> 8));
#endif
}

// All but the first CPUs with AVX-512 have VNNI, which also adds in the same instruction. The bits
// are the same. It is written in assembly so that one build serves both kinds.
#ifdef __AVX512BW__
constexpr bool kMayFusePairs = true;
inline bool cpu_fuses_pairs() { return __builtin_cpu_supports("avx512vnni"); }
#else
constexpr bool kMayFusePairs = false;
inline bool cpu_fuses_pairs() { return false; }
#endif

template <bool Fused, class V>
PCAKIT_INLINE void add_dot_pairs(V& sum, V a, V b) {
  if constexpr (Fused) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  } else {
    sum += dot_pairs(a, b);
  }
}

}  // namespace pcakit
