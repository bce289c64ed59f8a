#include "runtime/platform.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <thread>

#include "runtime/common.hpp"

namespace pcakit {
namespace {

/// The positive number at word `position` of a file; infinity for no file, "max" or -1.
double limit_in(const std::string& path, int position = 0) {
  std::ifstream file(path);
  double value = 0;
  for (int i = 0; i <= position; ++i) file >> value;
  return file && value > 0 ? value : kInfinity;
}

double cpus_in(const std::string& group) {
  const double v2 = limit_in(group + "/cpu.max"), v1 = limit_in(group + "/cpu.cfs_quota_us");
  if (v2 < kInfinity) return v2 / limit_in(group + "/cpu.max", 1);
  return v1 < kInfinity ? v1 / limit_in(group + "/cpu.cfs_period_us") : v1;
}

double bytes_in(const std::string& group) {
  return std::min(limit_in(group + "/memory.max"), limit_in(group + "/memory.limit_in_bytes"));
}

int allowed_cpus() {
#ifdef __linux__
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
#endif
  return int(std::thread::hardware_concurrency());
}

double memory_limit() {
  const double page = double(sysconf(_SC_PAGESIZE));
  double limit = std::min(page * double(sysconf(_SC_PHYS_PAGES)), cgroup_limits().bytes);
  rlimit cap;
  if (getrlimit(RLIMIT_AS, &cap) == 0 && cap.rlim_cur != RLIM_INFINITY) {
    const double mapped = page * limit_in("/proc/self/statm");
    limit = std::min(limit, double(cap.rlim_cur) - (mapped < kInfinity ? mapped : 0));
  }
  return limit;
}

}  // namespace

// Each line of the list is "number:controllers:path". Version 2 has one, with no controllers.
CgroupLimits cgroup_limits(const std::string& root) {
  CgroupLimits limits{kInfinity, kInfinity};
  std::ifstream list(root + "/proc/self/cgroup");
  for (std::string number, controllers, path;
       getline(list, number, ':') && getline(list, controllers, ':') && getline(list, path);) {
    const bool limiting = controllers.empty() || controllers.find("cpu") != std::string::npos ||
                          controllers.find("memory") != std::string::npos;
    // A container sees its own group at the top of the mount, so the path may not exist.
    for (path += '/'; limiting && path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      const std::string group = root + "/sys/fs/cgroup/" + controllers + path;
      limits = {std::min(limits.cpus, cpus_in(group)), std::min(limits.bytes, bytes_in(group))};
    }
  }
  return limits;
}

int default_threads() {
  static const double quota = std::ceil(cgroup_limits().cpus);
  int threads = int(std::min(double(allowed_cpus()), quota));
  // joblib and Dask set this in their workers.
  const char* requested = std::getenv("OMP_NUM_THREADS");
  if (requested && std::atoi(requested) > 0) threads = std::min(threads, std::atoi(requested));
  return std::max(threads, 1);
}

const char* instruction_set() {
#if defined(__AVX512F__)
  return "avx512";
#elif defined(__AVX2__)
  return "avx2";
#elif defined(__aarch64__)
  return "neon";
#else
  return "baseline";
#endif
}

void advise_large_pages([[maybe_unused]] void* first, [[maybe_unused]] Index bytes) {
#ifdef MADV_HUGEPAGE
  constexpr Index kLargePage = 2 << 20;
  if (bytes < 2 * kLargePage) return;
  const Index skipped = -reinterpret_cast<std::uintptr_t>(first) % kLargePage;
  madvise(static_cast<char*>(first) + skipped, (bytes - skipped) / kLargePage * kLargePage,
          MADV_HUGEPAGE);
#endif
}

bool fits_in_memory(double bytes) {
  constexpr double kNotWorthAsking = 64e6;
  return bytes < kNotWorthAsking || bytes < memory_limit();
}

void require_memory(double bytes, const char* what, const char* advice) {
  if (fits_in_memory(bytes)) return;
  throw TooLarge(text(std::fixed, std::setprecision(1), what, " needs ", bytes / 1e9,
                      " GB of memory, and this process may use ", memory_limit() / 1e9, " GB; ",
                      advice));
}

}  // namespace pcakit
