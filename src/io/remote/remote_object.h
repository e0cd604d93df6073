#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "io/byte_source.h"
#include "io/remote/cache/block.h"
#include "io/remote/http/exchange.h"

namespace shardfs {

struct ObjectVersion {
  uint64_t size = 0;
  std::string etag;      // Empty if the server gives none.
  int64_t modified = 0;  // In seconds; 0 likewise.
  bool ignores_ranges = false;
  std::string head;  // Its first bytes, if they came with these facts.
  // It was changed so lately that another change may leave its ETag and its time as they are.
  bool is_young = false;

  // Its ETag, or else its time. Empty if the server gives neither.
  std::string mark() const;
};

// Without quotes and the mark of a weak one, which listings and responses give differently.
std::string bare_etag(std::string_view etag);

// One version of what is at a URL: the one that its context saw first.
class RemoteObject {
 public:
  RemoteObject(std::string location, ObjectVersion version, Context& context);

  Context& context() const { return context_; }
  const std::string& location() const { return location_; }
  const ObjectVersion& version() const { return version_; }
  BlockGrid grid() const { return BlockGrid(version_.size); }
  // Names these bytes in every process, and gives away nothing of the URL.
  const std::string& key() const { return key_; }
  uint64_t identity() const { return identity_; }  // The key as a number.

  // Hands `receive` the range piece by piece, and goes on where a connection was cut. Throws rather
  // than hand over a byte of another version.
  void fetch(uint64_t offset, uint64_t length, RetryPolicy& retries,
             const std::function<void(std::string_view)>& receive) const;

 private:
  // Returns the offset at which the body starts.
  uint64_t check_response(const HttpResponse& response, uint64_t wanted) const;

  Context& context_;
  std::string location_;
  ObjectVersion version_;
  std::string key_;
  uint64_t identity_;
};

using ObjectPtr = std::shared_ptr<const RemoteObject>;

// These take resolved locations.
std::shared_ptr<ByteSource> open_remote(const std::string& location, Context& context);
// Null if the server says that there is none. A server that may not be listed denies what it does
// not have. So if the name `is_guess`, a denial counts as absence while a neighbour can be read.
ObjectPtr find_object(const std::string& location, Context& context, bool is_guess = false);
// Returns the object that was pinned before, if there is one.
ObjectPtr pin_object(const std::string& location, const ObjectVersion& version, Context& context);
// Whether any location that starts so is pinned.
bool has_pinned_objects(const std::string& start, Context& context);
// For an object that this process replaces or removes.
void unpin_object(const std::string& location, Context& context);

}  // namespace shardfs
