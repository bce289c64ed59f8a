#include "storage/checksum.hpp"

#include <array>

#include "kernels/simd.hpp"

namespace pcakit {

// Slicing by eight: table[i] advances a byte's contribution by i further bytes.
std::uint32_t crc32(std::string_view bytes, std::uint32_t before) {
  static const auto table = [] {
    std::array<std::array<std::uint32_t, 256>, 8> t{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t entry = byte;
      for (auto& slice : t) {
        for (int bit = 0; bit < 8; ++bit) entry = entry >> 1 ^ (entry & 1 ? 0xedb88320 : 0);
        slice[byte] = entry;
      }
    }
    return t;
  }();
  std::uint32_t crc = ~before;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const auto word = load<std::uint64_t>(bytes.data()) ^ std::exchange(crc, 0);
    for (int i = 0; i < 8; ++i) crc ^= table[7 - i][word >> 8 * i & 255];
  }
  for (const unsigned char byte : bytes) crc = crc >> 8 ^ table[0][(crc ^ byte) & 255];
  return ~crc;
}

}  // namespace pcakit
