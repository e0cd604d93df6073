#include "ingest/stored_names.h"

#include "formats/stored/stored_set.h"
#include "media/unicode.h"

#include <deque>

namespace shardfs {

SamplesByName samples_named(const Dataset& set, size_t column,
                            const std::unordered_set<std::string_view>& names) {
  std::deque<std::string> spellings;
  for (const std::string_view name : names) {
    for (std::string other : {nfc(name), nfd(name)}) {
      if (other != name) spellings.push_back(std::move(other));
    }
  }
  std::unordered_set<std::string_view> all(spellings.begin(), spellings.end());
  if (!all.empty()) all.insert(names.begin(), names.end());
  const auto& wanted = all.empty() ? names : all;
  SamplesByName found;
  const auto keep = [&](uint64_t sample, const ValueView& value) {
    const auto name = std::get<std::string_view>(value);
    if (wanted.contains(name)) found.emplace(nfc(name), sample);
  };
  if (const auto* indexed = as_stored(set)) {
    const auto cursor = set.cursor();
    for (const uint64_t sample : indexed->samples_holding(column, wanted))
      keep(sample, cursor->value(sample, column));
  } else if (!wanted.empty()) {
    set.scan(column, keep);
  }
  return found;
}

SamplesByName samples_of_files(const Dataset& set,
                               const std::unordered_set<std::string_view>& paths) {
  SamplesByName found;
  for (size_t i = 0; i < set.schema().columns.size(); ++i) {
    if (is_path_column(set.schema().columns[i])) found.merge(samples_named(set, i, paths));
  }
  return found;
}

}  // namespace shardfs
