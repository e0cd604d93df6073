#pragma once

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ingest/edits/keyed_table.h"

namespace shardfs {

// By sample: positions in the new schema, with their values.
using Updates = std::unordered_map<uint32_t, std::vector<std::pair<size_t, Value>>>;

// The table of `--update`. It takes back all that a mount's data.csv and data.jsonl hold.
class UpdateTable {
 public:
  using Sink = std::function<void(uint32_t sample, Updates::mapped_type values)>;

  // Throws unless each row names another sample of the set, to which it keeps a reference.
  UpdateTable(const std::string& path, const TableOptions& options, const Dataset& set);

  // Its columns that fill none of the schema's.
  std::vector<KeyedTable::Heading> unknown_columns(const Schema& schema) const;
  // Throws if there are such, with `advice`, or if a value does not fit.
  void read(const Schema& schema, std::string_view advice, std::vector<std::string>& notes,
            const Sink& sink) const;

 private:
  UpdateTable(File file, const TableOptions& options, const Dataset& set);

  const Dataset& set_;
  std::string path_;
  KeyedTable table_;
};

}  // namespace shardfs
