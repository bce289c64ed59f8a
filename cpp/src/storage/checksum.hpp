// The checksum of a saved file.
#pragma once

#include <cstdint>
#include <string_view>

namespace pcakit {

/// CRC-32 as zlib computes it, going on from that of the bytes `before`.
std::uint32_t crc32(std::string_view bytes, std::uint32_t before = 0);

}  // namespace pcakit
