#include "formats/open_dataset.h"

#include <array>

#include "formats/mindrecord/read/shard_set.h"

namespace shardfs {

DatasetPtr open_dataset(const std::vector<std::string>& as_typed, IfCutShort if_cut_short,
                        const Progress& /*progress*/) {
  // Each returns null for what is not its own, but for the last, which says what is wrong.
  using Opener = DatasetPtr (*)(const std::vector<std::string>&, IfCutShort);
  constexpr auto kFormats = std::to_array<Opener>({
      [](const auto& paths, IfCutShort how) -> DatasetPtr { return ShardSet::open(paths, how); },
  });
  DatasetPtr set;
  for (const Opener open : kFormats) set = set ? set : open(as_typed, if_cut_short);
  return set;
}

}  // namespace shardfs
