// What this process may use of the machine.
#pragma once

#include <string>

#include "pcakit/types.hpp"

namespace pcakit {

struct CgroupLimits {
  double cpus, bytes;  ///< Infinite where nothing is set.
};

/// The tightest limits of this process's control groups and of all their ancestors, as Slurm and
/// systemd nest them. `root` stands for the root of the file system.
CgroupLimits cgroup_limits(const std::string& root = "");

/// Whether `bytes` more fit within physical memory and the limits on this process.
bool fits_in_memory(double bytes);

/// Throws TooLarge, naming `what` and giving `advice`, unless `bytes` fit.
void require_memory(double bytes, const char* what, const char* advice);

/// Asks for large pages for this memory, if there is enough of it. They fault in much faster.
void advise_large_pages(void* first, Index bytes);

}  // namespace pcakit
