// An archive as bytes and as a file. docs/file-format.md is the specification.
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <random>

#include "pcakit/archive.hpp"
#include "runtime/common.hpp"
#include "runtime/matrices.hpp"
#include "storage/checksum.hpp"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "numbers are copied as they lie in memory");

namespace pcakit {
namespace {

using Word = std::uint64_t;
constexpr std::string_view kMagic("\x89PCAKIT\n", 8);
constexpr Word kVersion = 1, kMatrix = 0, kTexts = 1;
constexpr std::size_t kHeaderBytes = 24, kChecksumBytes = 8;

/// Numbers pass in pieces that stay in cache for the checksum.
constexpr Index kPiece = 256 << 10;

/// Calls emit(bytes, size) for each part of the file, in order.
template <class Emit>
void write_parts(const Archive& archive, Word length, const Emit& emit) {
  const auto word = [&](Word value) { emit(reinterpret_cast<const char*>(&value), sizeof value); };
  const auto string = [&](const std::string& s) { word(s.size()), emit(s.data(), s.size()); };
  emit(kMagic.data(), kMagic.size()), word(kVersion), word(length);
  for (const auto& [name, field] : archive) {
    string(name);
    if (const Matrix* m = std::get_if<Matrix>(&field)) {
      word(kMatrix), word(m->rows()), word(m->cols());
      for (const Range piece : Tiling{{0, 8 * m->size()}, kPiece})
        emit(reinterpret_cast<const char*>(m->data()) + piece.begin, piece.size());
    } else {
      word(kTexts), word(std::get<Texts>(field).size());
      for (const std::string& s : std::get<Texts>(field)) string(s);
    }
  }
}

Word length_of(const Archive& archive) {
  Word length = kChecksumBytes;
  write_parts(archive, 0, [&](const char*, std::size_t size) { length += size; });
  return length;
}

/// Emits the whole file, with its length and its checksum.
template <class Emit>
void write_whole(const Archive& archive, const Emit& emit) {
  Word checksum = 0;
  write_parts(archive, length_of(archive), [&](const char* bytes, std::size_t size) {
    checksum = crc32({bytes, size}, std::uint32_t(checksum));
    emit(bytes, size);
  });
  emit(reinterpret_cast<const char*>(&checksum), sizeof checksum);
}

/// Reads a file of a known size. Nothing is allocated for a field that it cannot hold.
class Reader {
 public:
  using Fetch = std::function<void(char* to, std::size_t size)>;

  Reader(Word size, Fetch fetch) : size_(size), left_(size), fetch_(std::move(fetch)) {}

  Archive archive() {
    check_header();
    require_memory(2 * double(size_), "loading this file", "free some memory");
    Archive archive;
    for (left_ -= kChecksumBytes; left_ > 0;) {
      auto& field = archive[string()];
      const Word type = word();
      if (type == kMatrix) {
        field = matrix();
      } else if (type == kTexts) {
        field = texts();
      } else {
        throw FormatError("the file is corrupt: a field has an unknown type");
      }
    }
    left_ = kChecksumBytes;
    if (const Word computed = checksum_; word() != computed) {
      throw FormatError("the file is corrupt: its checksum does not match");
    }
    return archive;
  }

 private:
  void check_header() {
    std::string magic(std::min<Word>(size_, kMagic.size()), 0);
    read(magic.data(), magic.size());
    if (magic != kMagic.substr(0, magic.size())) throw FormatError("this is not a pcakit file");
    if (size_ < kHeaderBytes) throw FormatError("the file is truncated: its header is cut short");
    const Word version = word(), length = word();
    if (version > kVersion) {
      throw FormatError(text("the file has format version ", version,
                             ", and this pcakit reads up to ", kVersion,
                             "; upgrade to a newer pcakit"));
    }
    if (size_ < length)
      throw FormatError(text("the file is truncated: ", size_, " of ", length, " bytes"));
    if (version == 0 || size_ > length || length < kHeaderBytes + kChecksumBytes) {
      throw FormatError("the file is corrupt: its header does not match it");
    }
  }

  /// Returns `count`, if that many items of `size` bytes are left.
  Word present(Word count, Word size = 1) const {
    if (size == 0 || count <= left_ / size) return count;
    throw FormatError("the file is corrupt: a field is larger than the file");
  }

  void read(void* to, Word size) {
    left_ -= present(size);
    for (const Range piece : Tiling{{0, Index(size)}, kPiece}) {
      char* const bytes = static_cast<char*>(to) + piece.begin;
      fetch_(bytes, piece.size());
      checksum_ = crc32({bytes, std::size_t(piece.size())}, checksum_);
    }
  }

  Word word() {
    Word value;
    read(&value, sizeof value);
    return value;
  }

  std::string string() {
    std::string s(present(word()), 0);
    read(s.data(), s.size());
    return s;
  }

  Matrix matrix() {
    const Word rows = word(), cols = word();
    if ((rows | cols) >> 40) throw FormatError("the file is corrupt: a matrix has an absurd shape");
    auto m = unwritten<Matrix>(Index(present(rows, 8 * cols)), Index(cols));
    read(m.data(), 8 * m.size());
    return m;
  }

  Texts texts() {
    Texts list;
    for (Word count = word(); count > 0; --count) list.push_back(string());
    return list;
  }

  const Word size_;
  Word left_;
  Fetch fetch_;
  std::uint32_t checksum_ = 0;
};

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

void require(bool succeeded, const char* action, const std::filesystem::path& path) {
  if (succeeded) return;
  throw std::filesystem::filesystem_error(action, path, {errno, std::generic_category()});
}

}  // namespace

std::string encode(const Archive& archive) {
  std::string encoded;
  encoded.reserve(length_of(archive));
  advise_large_pages(encoded.data(), Index(encoded.capacity()));
  write_whole(archive, [&](const char* bytes, std::size_t size) { encoded.append(bytes, size); });
  return encoded;
}

Archive decode(std::string_view bytes) {
  const auto fetch = [&](char* to, std::size_t size) { bytes.remove_prefix(bytes.copy(to, size)); };
  return Reader(bytes.size(), fetch).archive();
}

void write_archive(const Archive& archive, const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  // Written beside the target and then renamed over it, through any symbolic link.
  const fs::path target = fs::weakly_canonical(fs::absolute(path));
  std::random_device random("/dev/urandom");
  const fs::path draft = target.parent_path() / text(".pcakit-", random(), ".tmp");
  const File file(std::fopen(draft.c_str(), "wbx"), std::fclose);
  require(bool(file), "cannot write", path);
  try {
    if (fs::is_regular_file(target)) fs::permissions(draft, fs::status(target).permissions());
    write_whole(archive, [&](const char* bytes, std::size_t size) {
      require(std::fwrite(bytes, 1, size, file.get()) == size, "cannot write", path);
    });
    require(std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0, "cannot write", path);
    require(std::rename(draft.c_str(), target.c_str()) == 0, "cannot write", path);
  } catch (...) {
    std::remove(draft.c_str());
    throw;
  }
}

Archive read_archive(const std::filesystem::path& path) {
  const File file(std::fopen(path.c_str(), "rb"), std::fclose);
  struct stat status;
  require(file && fstat(fileno(file.get()), &status) == 0, "cannot read", path);
  const auto fetch = [&](char* to, std::size_t size) {
    if (std::fread(to, 1, size, file.get()) == size) return;
    require(!std::ferror(file.get()), "cannot read", path);
    throw FormatError("the file is truncated: it shrank while it was being read");
  };
  return Reader(status.st_size, fetch).archive();
}

}  // namespace pcakit
