#include "formats/mindrecord/read/open_shards.h"

#include "base/fail.h"
#include "formats/mindrecord/find/set_finder.h"

namespace shardfs {

OpenedShards open_named_shards(const std::vector<std::string>& as_typed, IfCutShort if_cut_short) {
  auto shards = find_shards(as_typed, if_cut_short);
  SetName name = shards.empty() ? SetName::from_path(as_typed.at(0)) : shards[0]->set;
  if (!shards.empty() && shards.back()->set != name) name.name = without_number(name.name);
  return {std::move(name), std::move(shards)};
}

void fail_no_such_set(const std::string& as_typed) {
  fail(ENOENT, "{}: {}", as_typed,
       stat_path(as_typed) ? "no MindRecord set is there" : "no such file or set");
}

}  // namespace shardfs
