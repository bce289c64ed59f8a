// The checksum of a saved file.
#pragma once

#include <cstdint>
#include <string_view>

namespace pcakit {

/// CRC-32 as zlib computes it.
std::uint32_t crc32(std::string_view bytes);

}  // namespace pcakit
