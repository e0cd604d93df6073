#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct archive;

namespace shardfs {

// A libarchive reader over callbacks that may throw.
class ArchiveReader {
 public:
  // The next bytes, valid until the next call; none at the end.
  using Read = std::function<std::string_view()>;
  // Passes over that many bytes and returns true, or over none.
  using Skip = std::function<bool(uint64_t length)>;

  ArchiveReader();
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;

  archive* get() const { return handle_.get(); }
  // Once formats and filters are chosen. False if the bytes are of none of them.
  bool open(Read read, Skip skip = {});
  // Returns the result of a call to libarchive, unless a callback threw during it.
  int64_t checked(int64_t result) const;
  std::string last_error() const;

 private:
  Read read_;
  Skip skip_;
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> handle_;
};

}  // namespace shardfs
