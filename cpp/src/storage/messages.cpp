// The tasks and the sums of a pass over parts, as bytes that travel between processes.
#include "matrix/part_task.hpp"
#include "pcakit/archive.hpp"

namespace pcakit {
namespace {

Matrix row_of(std::initializer_list<double> numbers) {
  Matrix row(1, Index(numbers.size()));
  std::copy(numbers.begin(), numbers.end(), row.data());
  return row;
}

Matrix& numbers_in(Archive& message, const std::string& name, Index size = -1) {
  Matrix* found = std::get_if<Matrix>(&message[name]);
  if (!found || (size >= 0 && found->size() != size))
    throw FormatError("the message is not from this release of pcakit");
  return *found;
}

}  // namespace

std::string PartTask::encode() const {
  const Plan& p = *plan_;
  const Standardisation& s = p.standardisation;
  return pcakit::encode({{"task", row_of({double(p.step), double(p.by_rows), double(p.centred),
                                          double(p.precision), double(p.gram)})},
                         {"shift", Matrix(s.shift)},
                         {"offset", Matrix(s.offset)},
                         {"scale", Matrix(s.scale)},
                         {"v", Matrix(p.v.transpose())}});
}

PartTask PartTask::decode(std::string_view bytes) {
  Archive message = pcakit::decode(bytes);
  const double* task = numbers_in(message, "task", 5).data();
  const Index p = numbers_in(message, "shift").size();
  const auto column = [&](const char* name) -> Array {
    return Eigen::Map<const Array>(numbers_in(message, name, p).data(), p);
  };
  return PartTask(
      std::shared_ptr<const Plan>(new Plan{PartStep(int(task[0])),
                                           task[1] != 0,
                                           task[2] != 0,
                                           {column("shift"), column("offset"), column("scale")},
                                           Precision(int(task[3])),
                                           numbers_in(message, "v").transpose(),
                                           task[4] != 0}));
}

std::string PartSums::encode() const {
  const Values& v = *values_;
  const PartCensus& c = v.census;
  Archive message{{"sums", row_of({double(c.parts), double(c.lines), double(c.across), c.entries,
                                   double(c.sparse), double(c.float32), double(c.bytes),
                                   double(v.by_rows), v.rounding, v.outside})},
                  {"sum", v.sum},
                  {"gram", v.gram}};
  if (v.lengths.cols() > 0) put(message, v.lengths);
  for (std::size_t i = 0; i < v.stack.size(); ++i) message[text("stack", i)] = v.stack[i];
  return pcakit::encode(message);
}

PartSums PartSums::decode(std::string_view bytes) {
  Archive message = pcakit::decode(bytes);
  const double* n = numbers_in(message, "sums", 10).data();
  PartSums sums;
  Values& v = sums.values();
  v.census = {Index(n[0]), Index(n[1]), Index(n[2]), n[3], n[4] != 0, n[5] != 0, n[6] != 0};
  v.by_rows = n[7] != 0, v.rounding = n[8], v.outside = n[9];
  v.sum = std::move(numbers_in(message, "sum")), v.gram = std::move(numbers_in(message, "gram"));
  if (message.count("moments.count") > 0) v.lengths = get_moments(message);
  while (message.count(text("stack", v.stack.size())) > 0)
    v.stack.push_back(std::move(numbers_in(message, text("stack", v.stack.size()))));
  return sums;
}

}  // namespace pcakit
