// What this process may use of the machine.
#pragma once

#include <string>

#include "pcakit/types.hpp"

namespace pcakit {

/// Whether `bytes` more fit within physical memory and the limits on this process.
bool fits_in_memory(double bytes);

/// Throws TooLarge, naming `what` and giving `advice`, unless `bytes` fit.
void require_memory(double bytes, const char* what, const char* advice);

/// Asks for large pages for this memory, if there is enough of it. They fault in much faster.
void advise_large_pages(void* first, Index bytes);

}  // namespace pcakit
