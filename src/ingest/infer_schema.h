#pragma once

#include <optional>

#include "ingest/drafts.h"

namespace shardfs {

// A new set's schema for the samples that are not held back; empty if there are none. Where they
// differ in their columns, it follows one kind, and the others will not fit.
std::optional<Schema> infer_schema(const SourceTree& tree, const Drafts& drafts, Pairing pairing);

}  // namespace shardfs
