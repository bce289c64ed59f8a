// An archive as bytes and as a file. docs/file-format.md is the specification.
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <random>

#include "pcakit/archive.hpp"
#include "runtime/common.hpp"
#include "runtime/machine.hpp"
#include "storage/checksum.hpp"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "numbers are copied as they lie in memory");

namespace pcakit {
namespace {

using Word = std::uint64_t;
constexpr std::string_view kMagic("\x89PCAKIT\n", 8);
constexpr Word kVersion = 1, kMatrix = 0, kTexts = 1;
constexpr std::size_t kHeaderBytes = 24, kChecksumBytes = 8;

struct Writer {
  void raw(const void* data, std::size_t size) {
    if (size > 0) bytes.append(static_cast<const char*>(data), size);
  }
  void word(Word value) { raw(&value, sizeof value); }
  void string(const std::string& s) { word(s.size()), raw(s.data(), s.size()); }

  std::string bytes;
};

struct Reader {
  /// `count` items of `size` bytes, if they are there.
  std::string_view take(Word count, Word size = 1) {
    if (size > 0 && count > rest.size() / size) {
      throw FormatError("the file is corrupt: a field is larger than the file");
    }
    const std::string_view taken = rest.substr(0, count * size);
    rest.remove_prefix(taken.size());
    return taken;
  }
  Word word() {
    Word value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::string string() { return std::string(take(word())); }

  Matrix matrix() {
    const Word rows = word(), cols = word();
    if ((rows | cols) >> 40) throw FormatError("the file is corrupt: a matrix has an absurd shape");
    const std::string_view data = take(rows, 8 * cols);
    Matrix m(static_cast<Index>(rows), static_cast<Index>(cols));
    if (!data.empty()) std::memcpy(m.data(), data.data(), data.size());
    return m;
  }
  Texts texts() {
    Texts list;
    for (Word count = word(); count > 0; --count) list.push_back(string());
    return list;
  }

  std::string_view rest;
};

/// Checks the magic number, the version and the length against the `size` that is there.
void check_header(std::string_view header, Word size) {
  if (header.substr(0, kMagic.size()) != kMagic.substr(0, header.size())) {
    throw FormatError("this is not a pcakit file");
  }
  if (header.size() < kHeaderBytes)
    throw FormatError("the file is truncated: its header is cut short");
  Reader reader{header.substr(kMagic.size())};
  const Word version = reader.word(), length = reader.word();
  if (version > kVersion) {
    throw FormatError(text("the file has format version ", version,
                           ", and this pcakit reads up to ", kVersion,
                           "; upgrade to a newer pcakit"));
  }
  if (size < length)
    throw FormatError(text("the file is truncated: ", size, " of ", length, " bytes"));
  if (version == 0 || size > length || length < kHeaderBytes + kChecksumBytes) {
    throw FormatError("the file is corrupt: its header does not match it");
  }
}

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

void require(bool succeeded, const char* action, const std::filesystem::path& path) {
  if (succeeded) return;
  throw std::filesystem::filesystem_error(action, path, {errno, std::generic_category()});
}

}  // namespace

std::string encode(const Archive& archive) {
  Writer out{std::string(kMagic)};
  std::size_t numbers = 0;
  for (const auto& [name, field] : archive) {
    if (const Matrix* m = std::get_if<Matrix>(&field)) numbers += m->size();
  }
  out.bytes.reserve(9 * numbers + 4096);  // likely enough for the names and texts too
  out.word(kVersion);
  out.word(0);  // the length, once it is known
  for (const auto& [name, field] : archive) {
    out.string(name);
    if (const Matrix* m = std::get_if<Matrix>(&field)) {
      out.word(kMatrix), out.word(m->rows()), out.word(m->cols());
      out.raw(m->data(), 8 * m->size());
    } else {
      out.word(kTexts), out.word(std::get<Texts>(field).size());
      for (const std::string& s : std::get<Texts>(field)) out.string(s);
    }
  }
  const Word length = out.bytes.size() + kChecksumBytes;
  std::memcpy(out.bytes.data() + kHeaderBytes - sizeof length, &length, sizeof length);
  out.word(crc32(out.bytes));
  return std::move(out.bytes);
}

Archive decode(std::string_view bytes) {
  check_header(bytes.substr(0, kHeaderBytes), bytes.size());
  const std::string_view body = bytes.substr(0, bytes.size() - kChecksumBytes);
  if (Reader{bytes.substr(body.size())}.word() != crc32(body)) {
    throw FormatError("the file is corrupt: its checksum does not match");
  }
  Archive archive;
  for (Reader in{body.substr(kHeaderBytes)}; !in.rest.empty();) {
    auto& field = archive[in.string()];
    const Word type = in.word();
    if (type == kMatrix) {
      field = in.matrix();
    } else if (type == kTexts) {
      field = in.texts();
    } else {
      throw FormatError("the file is corrupt: a field has an unknown type");
    }
  }
  return archive;
}

void write_archive(const Archive& archive, const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  const std::string bytes = encode(archive);
  // Written beside the target and then renamed over it, through any symbolic link.
  const fs::path target = fs::weakly_canonical(fs::absolute(path));
  const fs::path draft = target.parent_path() / text(".pcakit-", std::random_device()(), ".tmp");
  const File file(std::fopen(draft.c_str(), "wbx"), std::fclose);
  require(bool(file), "cannot write", path);
  try {
    if (fs::is_regular_file(target)) fs::permissions(draft, fs::status(target).permissions());
    require(std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
                std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0,
            "cannot write", path);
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
  const auto read_into = [&](char* bytes, std::size_t size) {
    std::rewind(file.get());
    const std::size_t count = std::fread(bytes, 1, size, file.get());
    require(!std::ferror(file.get()), "cannot read", path);
    return std::string_view(bytes, count);
  };
  char header[kHeaderBytes];
  check_header(read_into(header, kHeaderBytes), status.st_size);
  require_memory(3 * double(status.st_size), "loading this file", "free some memory");
  const std::unique_ptr<char[]> bytes(new char[status.st_size]);
  return decode(read_into(bytes.get(), status.st_size));
}

}  // namespace pcakit
