// Usage: example [FOLDER], where FOLDER holds what save_model.py wrote.
#include <fstream>
#include <iostream>
#include <pcakit/pcakit.hpp>

namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr Eigen::Index kSensors = 40, kCauses = 3;

/// Many noisy sensors that all respond to a few causes, as does the target.
struct Plant {
  struct Batch {
    MatrixXd readings;
    VectorXd target;
  };

  Batch measure(Eigen::Index rows) const {
    const MatrixXd causes = MatrixXd::Random(rows, kCauses);
    return {causes * response + 0.05 * MatrixXd::Random(rows, kSensors),
            causes * VectorXd::LinSpaced(kCauses, 1, 3)};
  }

  MatrixXd response = MatrixXd::Random(kCauses, kSensors);
};

/// Only one batch is ever in memory.
pcakit::Pca fit_stream(const Plant& plant) {
  pcakit::Moments moments;
  for (int batch = 0; batch < 20; ++batch) moments.update(plant.measure(1000).readings);

  pcakit::PcaOptions options;
  options.components = pcakit::VarianceFraction{0.99};
  const pcakit::Pca pca = pcakit::fit_pca(moments, options);
  std::cout << pca.components.rows() << " components explain " << pca.explained_variance_ratio.sum()
            << " of the variance of " << moments.count() << " rows\n";
  return pca;
}

/// Returns the root-mean-square error on new rows.
double regress_on_components(const pcakit::Pca& pca, const Plant& plant) {
  const Plant::Batch train = plant.measure(500), test = plant.measure(500);
  const pcakit::LinearModel model =
      pcakit::fit_least_squares(pca.transform(train.readings), train.target);
  const VectorXd errors = model.predict(pca.transform(test.readings)) - test.target;
  return std::sqrt(errors.squaredNorm() / double(errors.size()));
}

bool read_row(std::istream& in, VectorXd& row) {
  for (double& x : row) in >> x;
  return bool(in);
}

/// Returns the largest difference from the scores that Python computed.
double apply_saved_model(const std::filesystem::path& folder) {
  const pcakit::AffineMap encoder = pcakit::load_pca(folder / "model.pcakit").encoder();
  VectorXd row(encoder.weights().cols()), scores(encoder.weights().rows()), expected(scores.size());
  std::ifstream rows(folder / "rows.txt"), python_scores(folder / "scores.txt");
  if (!read_row(rows, row)) throw std::runtime_error("cannot read rows.txt");
  double largest = 0;
  do {
    if (!read_row(python_scores, expected)) throw std::runtime_error("cannot read scores.txt");
    encoder.apply_row(row.data(), scores.data());  // allocates nothing
    largest = std::max(largest, (scores - expected).cwiseAbs().maxCoeff());
  } while (read_row(rows, row));
  return largest;
}

/// Whether a gap in the data is reported with its place.
bool reports_gap(const pcakit::Pca& pca, const Plant& plant) {
  MatrixXd readings = plant.measure(10).readings;
  readings(7, 2) = std::nan("");
  try {
    pca.transform(readings);
  } catch (const pcakit::NonFinite& error) {
    std::cout << "A faulty sensor is refused: " << error.what() << "\n";
    return error.row == 7 && error.column == 2;
  }
  return false;
}

}  // namespace

int main(int argc, char** argv) try {
  std::cout << "pcakit is built for " << pcakit::instruction_set() << ", this program for "
            << Eigen::SimdInstructionSetsInUse() << "\n";
  const Plant plant;
  const pcakit::Pca pca = fit_stream(plant);
  const double error = regress_on_components(pca, plant);
  std::cout << "A regression on them predicts new rows to within " << error << "\n";
  if (!(error < 0.1) || !reports_gap(pca, plant)) return 1;
  if (argc < 2) return 0;

  const double gap = apply_saved_model(argv[1]);
  std::cout << "The model from Python gives its scores to within " << gap << "\n";
  return gap < 1e-12 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
