#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/files/file.h"

namespace shardfs {

// Keeps bytes in a file that nobody syncs, so that any few of them can be read back and trusted.
// The file is frames of a disk's page, each with a checksum, or under AES-GCM. Thread-safe.
class FileSeal {
 public:
  static constexpr uint64_t kTagBytes = 16;
  // The bytes that a frame holds. Offsets count only those.
  static constexpr uint64_t kFrameBytes = 4096 - kTagBytes;

  // Frames pass only under the same name and key. Without a key they are not encrypted. Never
  // write other bytes at the same offset under the same name and key.
  FileSeal(std::string_view name, std::string key);

  // A key for bytes that no other process is to read.
  static std::string private_key();
  static uint64_t in_whole_frames(uint64_t bytes) {
    return (bytes + kFrameBytes - 1) / kFrameBytes * kFrameBytes;
  }

  // `offset` is where a frame starts. The last frame is filled up with zeros.
  void write(const File& file, uint64_t offset, std::string_view bytes) const;
  // False if the file lacks some of the bytes, or if they are not as they were written.
  bool read(const File& file, uint64_t offset, std::span<char> buffer) const;

  // These two are for one who lays out frames of other sizes, each with a number of its own. A
  // frame is its bytes and then kTagBytes more, and is changed in place.
  void seal(uint64_t number, std::span<char> frame) const;
  bool unseal(uint64_t number, std::span<char> frame) const;

 private:
  std::string nonce_of(uint64_t number) const;

  uint64_t name_hash_;
  std::string key_;
};

}  // namespace shardfs
