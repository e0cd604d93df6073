#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/context/context.h"
#include "base/context/scratch_file.h"
#include "dataset/dataset.h"

namespace shardfs {

// Whether nothing made of the set's values may be written to a disk unless it is encrypted.
bool may_be_secret(const Dataset& set);

// A value that can only be made whole, but is read in many pieces, each by a new cursor. It is kept
// in memory. If others push it out while it is still being read, it waits in the disk cache.
class LargeValue {
 public:
  // The key must differ between sets. The last two are called only if it is not kept.
  LargeValue(Context& context, const std::string& key, const std::function<std::string()>& make,
             const std::function<bool()>& is_secret);

  uint64_t size() const { return kept_->size; }
  // It is short at the end, and lies in this object or in `scratch`.
  std::string_view part(uint64_t offset, uint64_t length, std::string& scratch) const;

 private:
  struct KeptValue {
    uint64_t size = 0;
    std::string bytes = {};
    std::unique_ptr<ScratchFile> file = {};  // In their place.
  };
  class ValueFiles;

  std::shared_ptr<const KeptValue> kept_;
};

}  // namespace shardfs
