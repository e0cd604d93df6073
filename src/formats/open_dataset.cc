#include "formats/open_dataset.h"

#include "base/fail.h"
#include "base/text.h"
#include "formats/common/patterns.h"
#include "formats/mindrecord/read/shard_set.h"
#include "formats/other_set.h"
#include "formats/registry.h"
#include "io/crypt/decryption.h"

namespace shardfs {

namespace {

DatasetPtr open_mindrecord(const std::vector<std::string>& spellings, IfCutShort if_cut_short) {
  try {
    return ShardSet::open(spellings, if_cut_short);
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (!message.ends_with("not a MindRecord file") &&
        !message.ends_with("no MindRecord set is there"))
      throw;
    OtherSet::find_among_all(spellings);  // It names a mixture.
    std::vector<std::string> titles;
    for (const Format* format : other_formats()) titles.emplace_back(format->title);
    reword(error, "{}, nor one of {}", message, join(titles, ", "));
  }
}

}  // namespace

DatasetPtr open_dataset(const std::vector<std::string>& as_typed, IfCutShort if_cut_short,
                        const Progress& progress) {
  const std::vector<std::string> spellings = expand_patterns(as_typed);
  const auto other = OtherSet::find(spellings);
  DatasetPtr set =
      other ? other->open(if_cut_short, progress) : open_mindrecord(spellings, if_cut_short);
  if (has_key()) {
    for (const ShardFacts& shard : set->shard_facts()) require_encrypted(shard.path);
  }
  return set;
}

}  // namespace shardfs
