#pragma once

#include <string>

#include "io/byte_source.h"

namespace shardfs {

// Text that tells one state of a file from another, for what the user's cache keeps about it.
std::string stamp_of(const ByteSource::Status& status);

// Whether any later change would give the file another stamp. It waits out kFileTimeStep, but not
// the steps of 2 s that some filesystems have.
bool has_telling_stamp(const ByteSource::Status& status, bool is_remote);

// Appends the file's part of a Dataset::fingerprint(). False if the set can have none.
bool add_stamp(std::string& fingerprint, const ByteSource& file);

}  // namespace shardfs
