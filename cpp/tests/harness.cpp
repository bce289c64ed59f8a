// Runs the tests whose names contain the argument, or all of them.
#include "harness.hpp"

#include <cstring>
#include <iostream>
#include <vector>

namespace pcakit::tests {
namespace {

struct Test {
  const char* name;
  void (*body)();
};

std::vector<Test>& all_tests() {
  static std::vector<Test> tests;
  return tests;
}

std::string current_case;

bool passes(const Test& test) {
  current_case.clear();
  std::string message;
  try {
    test.body();
    return true;
  } catch (const Failure& failure) {
    message = failure.message;
  } catch (const std::exception& error) {
    message = text("unexpected exception: ", error.what());
  }
  std::cout << "FAILED " << test.name << " [" << current_case << "]\n  " << message << std::endl;
  return false;
}

}  // namespace

bool add_test(const char* name, void (*body)()) {
  all_tests().push_back({name, body});
  return true;
}

void set_case(std::string description) { current_case = std::move(description); }

void check(bool passed, const char* file, int line, const char* what) {
  if (!passed) throw Failure{text(file, ":", line, ": ", what)};
}

void check_at_most(double value, double limit, const char* file, int line, const char* what) {
  if (value <= limit) return;
  throw Failure{text(file, ":", line, ": ", what, " is ", value, ", above ", limit)};
}

}  // namespace pcakit::tests

int main(int argc, char** argv) {
  int passed = 0, failed = 0;
  for (const auto& test : pcakit::tests::all_tests()) {
    if (argc > 1 && !std::strstr(test.name, argv[1])) continue;
    ++(pcakit::tests::passes(test) ? passed : failed);
  }
  std::cout << passed << " passed, " << failed << " failed\n";
  return failed > 0 || passed == 0;
}
