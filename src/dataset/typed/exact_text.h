#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "dataset/typed/source_type.h"

// Reads back the text that a column has for a value of another type. Each function gives nothing
// unless the type holds exactly what the text says.
namespace shardfs {

// A date, time, timestamp or duration in ISO 8601, as the number that Arrow stores.
std::optional<int64_t> ticks_of_text(std::string_view text, const TypeLayout& type);
// A decimal, as the bytes that Arrow stores.
std::optional<std::string> decimal_of_text(std::string_view text, const TypeLayout& type);
std::optional<std::string> bytes_of_base64(std::string_view text);

}  // namespace shardfs
