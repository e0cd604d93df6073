#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/files/file.h"
#include "dataset/dataset.h"

namespace shardfs {

// Pictures that were made from one column of a set, in the disk cache, where other processes find
// them too. If the set has no fingerprint, they are encrypted with a key that only this object has,
// and go when it does. Thread-safe. Nothing here fails for the cache's sake.
class KeptPictures {
 public:
  // It keeps the reference. With the set's values, `recipe` decides the pictures.
  KeptPictures(const Dataset& set, std::string recipe) : set_(set), recipe_(std::move(recipe)) {}
  KeptPictures(const KeptPictures&) = delete;
  KeptPictures& operator=(const KeptPictures&) = delete;
  ~KeptPictures();

  // It does not read the picture, so load() may still find it damaged.
  bool has(uint32_t sample);
  std::optional<std::string> load(uint32_t sample);
  void save(uint32_t sample, std::string picture);

 private:
  struct PictureEntry;

  std::string file_name(uint32_t sample);
  uint64_t entry_offset(uint32_t sample) const;
  PictureEntry entry_in(const File& file, uint32_t sample) const;

  const Dataset& set_;
  const std::string recipe_;
  std::once_flag naming_;
  std::string name_;
  std::string head_;  // Each file starts with it.
  std::string key_;   // Empty unless the pictures are encrypted.
  std::atomic<bool> has_saved_ = false;
};

}  // namespace shardfs
