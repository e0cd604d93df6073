#include "formats/streams/shard_summary.h"

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include <algorithm>

#include "base/fail.h"

namespace shardfs {
namespace {

void put_count(std::string& out, uint64_t count) { protozero::add_varint_to_buffer(&out, count); }

void put_sized(std::string& out, std::string_view text) {
  put_count(out, text.size());
  out += text;
}

uint64_t take_count(std::string_view& bytes) {
  const char* at = bytes.data();
  try {
    const uint64_t count = protozero::decode_varint(&at, bytes.data() + bytes.size());
    bytes.remove_prefix(at - bytes.data());
    return count;
  } catch (const protozero::exception&) {
    damaged("its cached offsets are damaged");
  }
}

std::string_view take_sized(std::string_view& bytes) {
  const uint64_t size = take_count(bytes);
  if (size > bytes.size()) damaged("its cached offsets are damaged");
  const std::string_view text = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return text;
}

}  // namespace

void StreamField::observe(uint64_t count) {
  least = std::min(least, count);
  most = std::max(most, count);
}

void StreamField::merge(const StreamField& other) {
  traits |= other.traits;
  least = std::min(least, other.least);
  most = std::max(most, other.most);
}

std::string encode_summary(const ShardSummary& summary) {
  std::string out;
  put_count(out, static_cast<uint64_t>(summary.compression));
  put_sized(out, summary.recorded_schema);
  put_sized(out, summary.fault);
  put_count(out, summary.fields.size());
  for (const StreamField& field : summary.fields) {
    put_sized(out, field.name);
    for (const uint64_t count : {uint64_t{field.traits}, field.least, field.most})
      put_count(out, count);
  }
  put_count(out, summary.classes.size());
  for (const std::string& name : summary.classes) put_sized(out, name);
  put_count(out, summary.notes.size());
  for (const ScanNote& note : summary.notes) {
    put_sized(out, note.what);
    put_sized(out, note.example);
    put_count(out, note.count);
  }
  for (const OffsetsChunk& chunk : summary.chunks) {
    for (const uint64_t count :
         {chunk.end_sample, chunk.extent.offset, chunk.extent.size, chunk.hash})
      put_count(out, count);
  }
  return out;
}

// Braces evaluate their elements in order.
std::optional<ShardSummary> decode_summary(std::string_view bytes) {
  const auto count = [&] { return take_count(bytes); };
  const auto text = [&] { return std::string(take_sized(bytes)); };
  try {
    ShardSummary summary;
    summary.compression = static_cast<Compression>(count());
    summary.recorded_schema = text();
    summary.fault = text();
    for (uint64_t left = count(); left > 0; --left)
      summary.fields.push_back({text(), static_cast<uint32_t>(count()), count(), count()});
    for (uint64_t left = count(); left > 0; --left) summary.classes.insert(text());
    for (uint64_t left = count(); left > 0; --left)
      summary.notes.push_back({text(), text(), count()});
    while (!bytes.empty()) summary.chunks.push_back({count(), {count(), count()}, count()});
    return summary;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void append_entry(std::string& entries, const SampleEntry& entry) {
  const bool is_placed = entry.place.size > 0 || entry.size > 0;
  put_count(entries, entry.field);
  put_count(entries, entry.tag * 2 + (is_placed ? 1 : 0));
  put_sized(entries, entry.text);
  if (!is_placed) return;
  for (const uint64_t count : {entry.place.offset, entry.place.size, entry.size})
    put_count(entries, count);
}

SampleEntry take_entry(std::string_view& entries) {
  SampleEntry entry;
  entry.field = take_count(entries);
  const uint64_t tag = take_count(entries);
  entry.tag = tag / 2;
  entry.text = take_sized(entries);
  if (tag % 2 == 0) return entry;
  entry.place = {take_count(entries), take_count(entries)};
  entry.size = take_count(entries);
  return entry;
}

void append_sample(std::string& chunk, const SampleOffsets& sample) {
  put_count(chunk, sample.extent.offset);
  put_count(chunk, sample.extent.size);
  put_sized(chunk, sample.damage);
  put_sized(chunk, sample.entries);
}

SampleOffsets take_sample(std::string_view& chunk) {
  return {{take_count(chunk), take_count(chunk)}, take_sized(chunk), take_sized(chunk)};
}

}  // namespace shardfs
