#include "query/string_pool.h"

#include <algorithm>

namespace shardfs {

std::string_view StringPool::operator[](uint32_t id) const {
  const Place place = places_[id];
  const Place before = id > 0 ? places_[id - 1] : Place{};
  const uint32_t begin = before.block == place.block ? before.end : 0;
  return {blocks_[place.block].data() + begin, place.end - begin};
}

size_t StringPool::slot_of(std::string_view text) const {
  const size_t mask = table_.size() - 1;
  size_t slot = std::hash<std::string_view>()(text) & mask;
  while (table_[slot] != 0 && (*this)[table_[slot] - 1] != text) slot = (slot + 1) & mask;
  return slot;
}

std::optional<uint32_t> StringPool::find(std::string_view text) const {
  const uint32_t held = table_.empty() ? 0 : table_[slot_of(text)];
  if (held == 0) return std::nullopt;
  return held - 1;
}

uint32_t StringPool::add(std::string_view text) {
  if (places_.size() >= table_.size() / 3 * 2) grow_table();
  uint32_t& held = table_[slot_of(text)];
  if (held == 0) {
    store(text);
    held = size();
  }
  return held - 1;
}

void StringPool::grow_table() {
  const size_t slots = std::max<size_t>(16, table_.size() * 2);
  drop_lookup();
  table_.resize(slots);
  for (uint32_t id = 0; id < size(); ++id) {
    size_t slot = std::hash<std::string_view>()((*this)[id]) & (slots - 1);
    while (table_[slot] != 0) slot = (slot + 1) & (slots - 1);
    table_[slot] = id + 1;
  }
}

void StringPool::store(std::string_view text) {
  if (blocks_.empty() || blocks_.back().size() + text.size() > blocks_.back().capacity()) {
    const size_t usual = size_t{256} << std::min<size_t>(blocks_.size(), 12);
    blocks_.emplace_back().reserve(std::max(usual, text.size()));
  }
  blocks_.back() += text;
  places_.push_back(
      {static_cast<uint32_t>(blocks_.size() - 1), static_cast<uint32_t>(blocks_.back().size())});
}

uint64_t StringPool::weight() const {
  uint64_t bytes = places_.size() * sizeof(Place) + table_.size() * sizeof(uint32_t);
  for (const std::string& block : blocks_) bytes += block.capacity();
  return bytes;
}

}  // namespace shardfs
