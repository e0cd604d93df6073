#include "formats/arrow/block.h"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace shardfs::columnar {

RowBlock::RowBlock(const Field& leaf, Entries decoded, uint64_t first, uint64_t rows)
    : entries_(std::move(decoded)), first_row_(first), rows_(rows) {
  const std::vector<int16_t>& definitions = entries_.definitions;
  const bool is_flat = leaf.repeated_at == 0;
  const size_t values = std::ranges::count(definitions, leaf.defined_at);
  bool fits = entries_.repetitions.size() == (is_flat ? 0 : definitions.size());
  if (is_held_as_text(leaf.kind)) fits = fits && entries_.texts.size() == values;
  if (is_held_as_number(leaf.kind)) {
    fits = fits && entries_.numbers.size() == values * number_width(leaf.kind);
  }
  if (fits && is_flat && values == rows && definitions.size() == rows) return;
  starts_.reserve(rows + 1);
  EntryPosition at;
  // Long lists without nulls have a value for each entry, so only their starts need finding.
  if (fits && !is_flat && values == definitions.size()) {
    const std::vector<int16_t>& levels = entries_.repetitions;
    for (auto start = levels.begin(); (start = std::find(start, levels.end(), 0)) != levels.end();
         ++start) {
      const auto nth = static_cast<uint32_t>(start - levels.begin());
      starts_.push_back({nth, nth});
    }
    at = {static_cast<uint32_t>(values), static_cast<uint32_t>(values)};
  }
  for (; fits && at.entry < definitions.size(); ++at.entry) {
    if (is_flat || entries_.repetitions[at.entry] == 0) starts_.push_back(at);
    if (definitions[at.entry] == leaf.defined_at) ++at.value;
  }
  starts_.push_back(at);
  if (!fits || starts_.size() != rows + 1)
    throw std::runtime_error("its values do not fit its rows");
}

RowBlock RowBlock::part(const Field& leaf, uint64_t first, uint64_t end) const {
  const EntryPosition from = start_of(first);
  const EntryPosition to = start_of(end);
  const auto levels_of = [&](const std::vector<int16_t>& all) {
    return all.empty() ? all : std::vector(all.begin() + from.entry, all.begin() + to.entry);
  };
  Entries copy;
  copy.definitions = levels_of(entries_.definitions);
  copy.repetitions = levels_of(entries_.repetitions);
  if (is_held_as_number(leaf.kind)) {
    const size_t width = number_width(leaf.kind);
    copy.numbers = entries_.numbers.substr(from.value * width, (to.value - from.value) * width);
  } else if (is_held_as_text(leaf.kind)) {
    copy.texts.assign(entries_.texts.begin() + from.value, entries_.texts.begin() + to.value);
    for (const std::string_view text : copy.texts) copy.owned_bytes += text.size();
    const auto owner = std::make_shared<std::string>();
    owner->reserve(copy.owned_bytes);
    for (std::string_view& text : copy.texts) {
      owner->append(text);
      text = std::string_view(*owner).substr(owner->size() - text.size());
    }
    copy.owner = owner;
  }
  return {leaf, std::move(copy), first, end - first};
}

uint64_t RowBlock::bytes_of(uint64_t row) const {
  constexpr uint64_t kEntryBytes = 12;
  const EntryPosition from = start_of(row);
  const EntryPosition to = start_of(row + 1);
  uint64_t bytes = kEntryBytes * (to.entry - from.entry);
  if (entries_.texts.empty()) return bytes;
  for (uint32_t value = from.value; value < to.value; ++value) {
    bytes += entries_.texts[value].size();
  }
  return bytes;
}

}  // namespace shardfs::columnar
