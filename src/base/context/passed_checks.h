#pragma once

#include <string>

#include "base/context/disk_cache.h"
#include "base/fail.h"

// Checks that read much of a set are made once for each state of it. A check's name is a hash of
// all that its outcome depends on.

namespace shardfs {

inline bool has_passed_check(const DiskCache& cache, const std::string& name) {
  return static_cast<bool>(cache.open(DiskUse::kBases, name));
}

inline void note_passed_check(DiskCache& cache, const std::string& name) {
  try {
    DiskCache::NewFile(cache, DiskUse::kBases, name).publish();
  } catch (const Error&) {
    // It is then made again the next time.
  }
}

}  // namespace shardfs
