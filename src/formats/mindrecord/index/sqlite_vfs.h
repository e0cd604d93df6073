#pragma once

#include <exception>
#include <memory>

struct sqlite3;

#include "io/byte_source.h"

namespace shardfs {

// The bytes of a database. SQLite reaches them through our own I/O, which knows no limit on a
// path's length, takes no locks, and keeps the cause of a failure.
struct DatabaseFile {
  std::shared_ptr<const ByteSource> source;
  std::shared_ptr<const File> writable = nullptr;  // The same bytes; null to only read.
  std::exception_ptr failure = nullptr;            // Behind SQLite's last I/O error.

  // A file that is being encrypted knows its plain size, and the disk does not.
  uint64_t size() const { return writable ? writable->size() : source->status().size; }
};

// Like sqlite3_open_v2. `bytes` must outlive the connection.
int open_database(DatabaseFile& bytes, sqlite3** connection);

}  // namespace shardfs
