#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dataset/class_columns.h"
#include "formats/mindrecord/codec/header.h"
#include "formats/mindrecord/index/sqlite.h"

namespace shardfs {

constexpr std::string_view kFilteredColumn = "file_name";

// What a commit asks of a shard's rows, in a form that spares it from reading them.
struct ShardCensus {
  std::optional<std::vector<ClassCount>> classes;
  std::string name_filter;  // A Bloom filter of kFilteredColumn; empty if there is none.

  bool may_hold_name(std::string_view name) const;
  uint64_t bytes() const;
};

// Takes the census of a shard as its rows are written.
class CensusTaker {
 public:
  explicit CensusTaker(const Schema& schema);
  // For a shard that has rows. What is not known of those stays unknown.
  CensusTaker(const Schema& schema, const ShardCensus& earlier);

  // An element per column.
  void add(std::span<const ValueView> row);
  ShardCensus result() const;

 private:
  ClassColumns columns_;
  std::optional<size_t> name_column_;
  // Each is given up once it grows too large to be of use.
  std::optional<ClassCounter> classes_;
  std::optional<std::vector<uint64_t>> name_hashes_;
};

// A census is believed only with the very pages that it was written for. One that is damaged or
// left from other pages is no fault of the index, and reads as one that knows nothing.
void write_census(const Database& index, const Header& header, const ShardCensus& census);
ShardCensus read_census(const Database& index, const Header& header);

}  // namespace shardfs
