#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "base/context/context.h"
#include "base/files/file.h"

namespace shardfs {

// Bytes that can be read at any offset, wherever they are kept. Thread-safe. A failure to get at
// them throws an Error that is unavailable. A read may take long, so callers hold no lock across
// it.
class ByteSource {
 public:
  struct Status {
    uint64_t size = 0;
    uint64_t stored_size = 0;  // Without holes.
    timespec modified = {};
    int64_t changed = 0;                    // In nanoseconds; no program can set it back.
    std::pair<uint64_t, int64_t> identity;  // Differs from that of an earlier file at the path.
    // The mode, owner, group and number of links. A change of these also moves `changed`.
    std::array<uint32_t, 4> attributes = {};
    // A hash of a remote file's ETag, or else of its time. Unlike `identity`, which caches go by,
    // it is always the same in every process.
    uint64_t version = 0;
  };
  enum class Advice : uint8_t {
    kWillRead,  // A remote source starts to fetch it, and returns at once.
    kHasRead,
    kUnused,  // A hole, or all of a file that is read by hints alone: never read ahead into it.
  };

  explicit ByteSource(Context& context = default_context()) : context_(context) {}
  virtual ~ByteSource() = default;

  // The one that it was opened with.
  Context& context() const { return context_; }
  virtual const std::string& path() const = 0;
  // Whether a read may cost a round trip: then ask for few ranges, and advise of them first.
  virtual bool is_remote() const { return false; }
  // Whether the bytes are stored encrypted: nothing made of them may be written to a disk.
  virtual bool is_encrypted() const { return false; }
  // As it is now; for a remote object, as it was pinned.
  virtual Status status() const = 0;
  // Short only at the end.
  virtual size_t read_some(uint64_t offset, std::span<char> buffer) const = 0;
  virtual void advise(uint64_t /*offset*/, uint64_t /*length*/, Advice /*advice*/) const {}

  // The source is damaged if it ends first.
  std::string read(uint64_t offset, size_t length) const;
  // Short only at the end.
  std::string read_up_to(uint64_t offset, size_t length) const;

 private:
  Context& context_;
};

// Takes any location of io/location.h. If nothing is there, the Error's code is ENOENT.
std::shared_ptr<ByteSource> open_bytes(const std::string& path, Context& context);
std::shared_ptr<ByteSource> local_source(std::shared_ptr<const File> file,
                                         Context& context = default_context());

}  // namespace shardfs
