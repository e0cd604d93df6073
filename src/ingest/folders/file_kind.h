#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "media/content_type.h"

namespace shardfs {

constexpr std::string_view kSchemaFile = "@schema.json";
constexpr std::string_view kSamplesFolder = "@samples/";
constexpr std::string_view kTablesFolder = "@tables/";

enum class FileKind : uint8_t { kPlain, kSampleColumn, kTable, kSchema, kMetadata };

FileKind kind_of(std::string_view path);
// Tables and metadata become many rows, and an integer array shrinks when it is packed.
bool may_outgrow_page(std::string_view path);

// In any letter case.
bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words);

// These go by the name alone.
bool is_unfinished_name(std::string_view path);
bool is_table_name(std::string_view path);
// A README, a licence, a list of checksums or Kaggle's sample submission.
bool is_paperwork(std::string_view path);
// A picture, a recording or a video.
bool is_medium(std::string_view path);

// Whether the file is of one of these media kinds, or matches one of these patterns.
bool matches_any(const std::string& path, const std::vector<std::string>& kinds_or_patterns);

}  // namespace shardfs
