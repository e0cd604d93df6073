#include "formats/mds/index.h"

#include <algorithm>
#include <array>
#include <utility>

#include <xxhash.h>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/json.h"
#include "base/text.h"
#include "io/remote/digest.h"

namespace shardfs {
namespace {

constexpr uint64_t kMaxMdsIndex = 256 << 20;

void require_mds_version(const Json& json) {
  if (const uint64_t version = count_member(json, "version"); version != 2)
    refuse("it has version {} of MDS, and only 2 is known", version);
}

MdsFile mds_file_from(const Json& json, std::string_view folder) {
  const std::string& name = text_member(json, "basename");
  if (!is_plain_relative(name)) refuse("{} is not in its folder", quote(name));
  MdsFile file{join_path(folder, name), count_member(json, "bytes"), {}};
  const Json& hashes = member(json, "hashes");
  for (const auto& entry : hashes.items())
    file.hashes[entry.key()] = lower_case(text_member(hashes, entry.key().c_str()));
  return file;
}

std::vector<MdsColumn> mds_columns_from(const Json& json) {
  const std::vector<std::string> names = text_list_member(json, "column_names");
  const std::vector<std::string> encodings = text_list_member(json, "column_encodings");
  const Json& sizes = list_member(json, "column_sizes");
  if (encodings.size() != names.size() || sizes.size() != names.size())
    refuse("its columns' names, encodings and sizes differ in number");
  std::vector<MdsColumn> columns;
  for (size_t i = 0; i < names.size(); ++i) {
    const bool is_fixed = sizes[i].is_number_unsigned() && sizes[i].get<uint64_t>() <= UINT32_MAX;
    if (!is_fixed && !sizes[i].is_null()) refuse("the size of {} is no size", quote(names[i]));
    columns.push_back({names[i], encodings[i], is_fixed ? sizes[i].get<uint32_t>() : 0});
  }
  return columns;
}

MdsEntry mds_entry_from(const Json& json, std::string_view folder, const MdsEntry* before) {
  if (const std::string& format = text_member(json, "format"); format != "mds") {
    refuse(
        "it has the format {} of `streaming`, and only its MDS is read; write the samples again "
        "with MDSWriter",
        quote(format));
  }
  require_mds_version(json);
  MdsEntry entry;
  entry.columns = std::make_shared<std::vector<MdsColumn>>(mds_columns_from(json));
  if (before != nullptr && *before->columns == *entry.columns) entry.columns = before->columns;
  entry.samples = count_member(json, "samples");
  entry.plain = mds_file_from(member(json, "raw_data"), folder);
  // A shard has an offset of 32 bits for each sample.
  if (entry.plain.bytes > UINT32_MAX) refuse("it is past the 4 GiB that its offsets reach");
  if (entry.samples > entry.plain.bytes / sizeof(uint32_t))
    refuse("{} bytes cannot hold {}", entry.plain.bytes, count_of(entry.samples, "sample"));
  if (json.contains("zip_data") && !json["zip_data"].is_null()) {
    entry.compressed = mds_file_from(json["zip_data"], folder);
    const std::string& compression = text_member(json, "compression");
    entry.compression = compression.substr(0, compression.find(':'));
  }
  return entry;
}

template <typename State, typename Update>
void feed_xxhash(const ByteSource& file, State& state, const Update& update) {
  constexpr uint64_t kPiece = 1 << 20;
  const uint64_t size = file.status().size;
  for (uint64_t offset = 0; offset < size; offset += kPiece) {
    const std::string piece = file.read(offset, std::min(kPiece, size - offset));
    update(&state, piece.data(), piece.size());
  }
}

// Empty if the function is not known.
std::string python_hash_of(std::string name, const ByteSource& file) {
  if (name == "xxh32") {
    XXH32_state_t state;
    XXH32_reset(&state, 0);
    feed_xxhash(file, state, XXH32_update);
    return fmt::format("{:08x}", XXH32_digest(&state));
  }
  if (name == "xxh64") {
    XXH64_state_t state;
    XXH64_reset(&state, 0);
    feed_xxhash(file, state, XXH64_update);
    return fmt::format("{:016x}", XXH64_digest(&state));
  }
  if (name == "xxh3_64" || name == "xxh3_128" || name == "xxh128") {
    XXH3_state_t state{};
    XXH3_64bits_reset(&state);  // Both widths start and go on in the same way.
    feed_xxhash(file, state, XXH3_64bits_update);
    if (name == "xxh3_64") return fmt::format("{:016x}", XXH3_64bits_digest(&state));
    const XXH128_hash_t hash = XXH3_128bits_digest(&state);
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
  }
  constexpr auto kInOpenSsl = std::to_array<std::string_view>(
      {"md5", "sha1", "sha224", "sha256", "sha384", "sha512", "sha3_224", "sha3_256", "sha3_384",
       "sha3_512", "blake2b", "blake2s"});
  if (std::ranges::count(kInOpenSsl, name) == 0) return "";
  std::ranges::replace(name, '_', '-');
  if (name.starts_with("blake")) name += name == "blake2b" ? "512" : "256";
  return as_hex(digest_of_file(name, file, file.status().size));
}

}  // namespace

bool is_mds_index(const ByteSource& file) {
  const std::string start = file.read_up_to(0, kFormatProbe);
  const auto has = [&](std::string_view key) { return start.find(key) != std::string::npos; };
  return has(R"("shards")") &&
         (has(R"("version")") || has(R"("column_encodings")") || has(R"("columns")"));
}

std::vector<MdsEntry> read_mds_index(const ByteSource& file) {
  const uint64_t size = file.status().size;
  if (size > kMaxMdsIndex) refuse("{}: past the limit of {}", file.path(), size_text(kMaxMdsIndex));
  const std::string text = file.read(0, size);
  return in_context(file.path(), [&] {
    const Json json = parse_json(text);
    require_mds_version(json);
    std::vector<MdsEntry> entries;
    for (const Json& shard : list_member(json, "shards")) {
      const MdsEntry* before = entries.empty() ? nullptr : &entries.back();
      entries.push_back(in_context(fmt::format("shard {}", entries.size()), [&] {
        return mds_entry_from(shard, parent_of(file.path()), before);
      }));
    }
    return entries;
  });
}

Compression compression_of(const MdsEntry& entry) {
  if (entry.compression == "zstd") return Compression::kZstd;
  if (entry.compression == "gz") return Compression::kGzip;
  if (entry.compression == "bz2") return Compression::kBzip2;
  refuse("{}: it is compressed with {}, and only zstd, gz and bz2 are read; decompress it into {}",
         entry.compressed.value().path, quote(entry.compression), base_name(entry.plain.path));
}

std::string hash_fault(const MdsFile& described, const ByteSource& file) {
  for (const auto& [name, wanted] : described.hashes) {
    const std::string found = python_hash_of(name, file);
    if (!found.empty() && found != wanted)
      return fmt::format("{}: it does not match the {} in its index.json, so it is damaged",
                         file.path(), name);
  }
  return "";
}

}  // namespace shardfs
