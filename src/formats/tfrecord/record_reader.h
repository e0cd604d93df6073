#pragma once

#include <memory>
#include <vector>

#include "formats/streams/stream_format.h"

namespace shardfs {

// How a string column shows its feature.
enum class FeatureText : uint8_t { kItself, kJson, kJsonOfBase64 };

// `texts` has an element for each column, and outlives the reader.
std::unique_ptr<ValueReader> make_record_reader(const Schema& schema,
                                                const std::vector<FeatureText>& texts);

}  // namespace shardfs
