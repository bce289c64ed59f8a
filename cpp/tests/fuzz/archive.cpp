// Damages a saved file, gives it a valid checksum again, and uses whatever still loads.
#include <cstring>

#include "fuzz/input.hpp"

namespace pcakit::fuzz {
namespace {

const Matrix& some_rows() {
  static const Matrix x = Matrix::NullaryExpr(
      12, 7, [](Index i, Index j) { return std::sin(double((i + 1) * (j + 2) * (i + j))); });
  return x;
}

Archive sound_archive() {
  const auto x = some_rows().leftCols(4), y = some_rows().rightCols(3);
  PcaOptions options;
  options.components = Index(2);
  Archive archive{{"columns", Texts{"a", "b", "c", "d"}}};
  put(archive, fit_pca(x, options));
  put(archive, fit_least_squares(x, y));
  put(archive, Moments(x));
  return archive;
}

void resize(Matrix& m, Index rows, Index cols) {
  m.conservativeResizeLike(Matrix::Ones(rows, cols));
}

void damage_fields(Archive& archive, Input& input) {
  auto& field = std::next(archive.begin(), input.between(0, Index(archive.size()) - 1))->second;
  const Index kind = input.between(0, 3), a = input.between(0, 7), b = input.between(0, 7);
  Matrix* m = std::get_if<Matrix>(&field);
  if (kind == 0 && m && m->size() > 0) m->data()[(8 * a + b) % m->size()] = input.number();
  if (kind == 1 && m) m->setConstant(input.number());
  if (kind == 2 && m) resize(*m, a, b);
  if (kind != 3) return;
  // One size changes everywhere, so that the shapes still agree.
  for (auto& other : archive) {
    m = std::get_if<Matrix>(&other.second);
    if (m) resize(*m, m->rows() == a ? b : m->rows(), m->cols() == a ? b : m->cols());
  }
}

/// Rewrites the length and the CRC-32.
void reseal(std::string& bytes) {
  const std::uint64_t length = bytes.size();
  std::memcpy(&bytes[16], &length, 8);
  std::uint32_t crc = ~0u;
  for (std::size_t i = 0; i < length - 8; ++i) {
    crc ^= std::uint8_t(bytes[i]);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (0xedb88320 * (crc & 1));
  }
  const std::uint64_t checksum = ~crc;
  std::memcpy(&bytes[length - 8], &checksum, 8);
}

void use_map(const AffineMap& map) {
  const std::vector<double> row(map.weights().cols(), 1.0);
  std::vector<double> out(map.weights().rows());
  map.apply_row(row.data(), out.data());
  map(DataView(row.data(), 1, map.weights().cols()));
}

void use(const Archive& archive, const PcaOptions& options) {
  get_columns(archive);
  attempt([&] { use_map(get_pca(archive).encoder()); });
  attempt([&] { use_map(get_pca(archive).decoder()); });
  attempt([&] { use_map(get_linear_model(archive).predictor()); });
  Moments moments = get_moments(archive);
  attempt([&] { fit_pca(moments, options); });
  attempt([&] { fit_least_squares(moments, 1); });
  attempt([&] { correlation(moments); });
  moments.update(some_rows().leftCols(std::min<Index>(moments.cols(), 7)));
  moments.compress();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Archive sound = sound_archive();
  Input input(data, size);
  const PcaOptions options = input.pca_options();
  Archive archive = sound;
  for (Index edits = input.between(0, 5); edits > 0; --edits) damage_fields(archive, input);
  std::string bytes = encode(archive);
  while (input.remaining_bytes() > 0) {
    const auto at = std::size_t(input.between(24, Index(bytes.size()) - 8));
    const auto erased = std::min(std::size_t(input.between(0, 8)), bytes.size() - 8 - at);
    bytes.replace(at, erased, input.ConsumeBytesAsString(input.ConsumeBool() ? erased : 8));
  }
  reseal(bytes);
  attempt([&] { use(decode(bytes), options); });
  return 0;
}

}  // namespace pcakit::fuzz
