#include "formats/mindrecord/find/header_pattern.h"

#include "base/bytes.h"
#include "base/text.h"
#include "formats/mindrecord/codec/header.h"

namespace shardfs {
namespace {

constexpr std::string_view kNamesKey = R"(,"shard_addresses":[")";
constexpr std::string_view kIdKey = R"("],"shard_id":)";
constexpr size_t kFirstFetch = 4096;

// The two texts are the end of the known header, on either side of the shard's number.
ShardSource presumed_source(const ShardFile& known, const std::string& before_id,
                            const std::string& after_id, const std::string& path, uint64_t id) {
  ShardSource source{&known.context(), path};
  const std::string start = open_bytes(path, known.context())->read_up_to(0, kFirstFetch);
  const size_t names = start.find(kNamesKey, kLengthSize);
  if (names == std::string::npos) return source;
  const std::string own = start.substr(kLengthSize, names - kLengthSize);
  const std::string text = fmt::format("{}{}{}{}", own, before_id, id, after_id);
  if (text.size() != load_little<uint64_t>(start.data()) ||
      !text.starts_with(std::string_view(start).substr(kLengthSize))) {
    return source;
  }
  // Parsing the names a thousand times would take longer than fetching the starts.
  Header header = in_context(path + ": unusable header", [&] {
    return parse_header(fmt::format("{}{}x{}0{}", own, kNamesKey, kIdKey, after_id));
  });
  header.shard_names = known.header().shard_names;
  header.lists_directories = known.header().lists_directories;
  header.shard_id = id;
  source.presumed = {std::move(header), text.size(), hash_text(text)};
  return source;
}

}  // namespace

SiblingSource siblings_of(const ShardFile& known) {
  // An edit leaves another note of the same length in each shard that it rewrites.
  if (!known.is_remote() || known.is_encrypted() || !header_note(known.header(), kEditNote).empty())
    return {};
  const std::string text = read_header_text(*known.bytes());
  const size_t names = text.find(kNamesKey);
  const std::string own_id = fmt::format("{}{},", kIdKey, known.header().shard_id);
  const size_t id = text.find(own_id, names);
  if (id == std::string::npos || text.size() + kLengthSize <= kFirstFetch) return {};
  return std::bind_front(presumed_source, std::cref(known),
                         text.substr(names, id + kIdKey.size() - names),
                         text.substr(id + own_id.size() - 1));
}

}  // namespace shardfs
