// TEST(name) { CHECK(...); }. A test ends at its first failed check.
#pragma once

#include <string>

#include "runtime/common.hpp"

namespace pcakit::tests {

/// Not a std::exception, so that no handler under test can swallow it.
struct Failure {
  std::string message;
};

bool add_test(const char* name, void (*body)());

/// Names the case that a loop has reached, for the report of a failure.
void set_case(std::string description);

void check(bool passed, const char* file, int line, const char* what);
void check_at_most(double value, double limit, const char* file, int line, const char* what);

template <class Error, class Call>
bool throws(const Call& call) {
  try {
    call();
  } catch (const Error&) {
    return true;
  }
  return false;
}

}  // namespace pcakit::tests

#define TEST(name)                                                  \
  void name();                                                      \
  const bool name##_added = ::pcakit::tests::add_test(#name, name); \
  void name()

#define CHECK(...) check(bool(__VA_ARGS__), __FILE__, __LINE__, #__VA_ARGS__)
#define CHECK_AT_MOST(value, limit) check_at_most(value, limit, __FILE__, __LINE__, #value)
#define CHECK_THROWS(Error, ...) \
  check(throws<Error>([&] { __VA_ARGS__; }), __FILE__, __LINE__, #__VA_ARGS__ " throws " #Error)
