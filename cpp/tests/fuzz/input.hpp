// What both fuzzers need: choices drawn from the fuzzer's bytes.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include "pcakit/pcakit.hpp"
#include "runtime/common.hpp"

namespace pcakit::fuzz {

struct Input : FuzzedDataProvider {
  using FuzzedDataProvider::FuzzedDataProvider;

  Index between(Index least, Index most) { return ConsumeIntegralInRange(least, most); }

  double number() {
    if (ConsumeBool()) return double(between(-9, 9));
    return PickValueInArray({0.5, 5e-324, 1e-300, 1e-160, 1e-20, 1e18, 1e160, 1.7e308, -1.7e308,
                             kInfinity, -kInfinity, kNaN});
  }

  PcaOptions pca_options() {
    PcaOptions options;
    options.scale = ConsumeBool();
    options.solver = Solver(between(0, 4));
    options.missing = Missing(between(0, 1));
    const Index choice = between(0, 8);
    if (choice < 4) options.components = Rule(choice);
    if (choice == 4) options.components = VarianceFraction{0.9};
    if (choice > 4) options.components = choice - 5;
    return options;
  }
};

/// Any outcome but a result or one of our documented refusals is a finding.
template <class Call>
void attempt(const Call& call) {
  try {
    call();
  } catch (const InvalidInput&) {
  } catch (const FormatError&) {
  } catch (const NotConverged&) {
  } catch (const TooLarge&) {
  }
}

}  // namespace pcakit::fuzz
