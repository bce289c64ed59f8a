// Sparse views whose arrays have the stated lengths and any contents.
#include "fuzz/input.hpp"

namespace pcakit::fuzz {
namespace {

template <class Int>
void use_sparse(Input& input) {
  const PcaOptions options = input.pca_options();
  const bool by_rows = input.ConsumeBool(), has_gaps = input.ConsumeBool();
  const Index lines = input.between(0, 9), width = input.between(0, 9);
  std::vector<Int> indices, starts{0}, counts;
  std::vector<double> values;
  for (Index line = 0; line < lines; ++line) {
    counts.push_back(Int(width > 0 ? input.between(0, 5) : 0));
    for (Int entry = 0; entry < counts.back(); ++entry) {
      indices.push_back(Int(input.between(0, width - 1)));
      values.push_back(input.number());
    }
    starts.push_back(Int(values.size()));
  }
  // A sound matrix with a few faults gets further than noise would.
  for (Index faults = input.between(0, 2); faults > 0; --faults) {
    std::vector<Int>& array = *input.PickValueInArray({&indices, &starts, &counts});
    if (array.empty()) continue;
    array[input.between(0, Index(array.size()) - 1)] =
        input.ConsumeBool() ? input.ConsumeIntegral<Int>() : Int(input.between(-2, 50));
  }
  // No spare capacity, which would hide an overrun.
  indices.shrink_to_fit(), starts.shrink_to_fit(), counts.shrink_to_fit(), values.shrink_to_fit();

  const DataView x(SparseBlock{values.data(), DType::f64, indices.data(), starts.data(),
                               dtype_of<Int>(), by_rows ? lines : width, by_rows ? width : lines,
                               Index(values.size()), by_rows, has_gaps ? counts.data() : nullptr});
  const Vector y = Vector::LinSpaced(x.rows(), 0, 1), ones = Vector::Ones(x.cols());
  attempt([&] { fit_pca(x, options); });
  attempt([&] { fit_least_squares(x, y); });
  attempt([&] { correlation(x, options); });
  attempt([&] { AffineMap{{ones, ones}, ones.transpose(), Vector::Zero(1)}(x, options); });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Input input(data, size);
  input.ConsumeBool() ? use_sparse<std::int32_t>(input) : use_sparse<std::int64_t>(input);
  return 0;
}

}  // namespace pcakit::fuzz
