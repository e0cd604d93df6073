#include "formats/given_sets.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/files/path.h"
#include "formats/common/set_name.h"
#include "formats/common/shard_names.h"
#include "formats/open_dataset.h"
#include "formats/stored/stored_set.h"

namespace shardfs {
namespace {

// Numbered sets that take commits, such as v1.mindrecord and v2.mindrecord, are no shards of one.
bool are_of_one_series(const std::string& first, const std::string& second) {
  return series_of(first) == series_of(second) && !second.ends_with(".mindrecord");
}

// Where the names of each set that it is made of start, dropped ones included.
std::vector<uint32_t> first_names_of_origins(const Dataset& set) {
  std::vector<uint32_t> firsts;
  uint64_t before = 0;
  for (const Dataset* origin : set.origins()) {
    const StoredSet* stored = as_stored(*origin);
    for (const uint32_t own :
         stored != nullptr ? stored->first_names_of_members() : std::vector{0U})
      firsts.push_back(before + own);
    before += origin->names_given();
  }
  return firsts;
}

// Looks at each set alone. That costs about as much as opening did, so it waits until it is asked.
struct GivenSets {
  std::vector<GivenRun> operator()() const {
    std::multimap<std::string, uint32_t> sets = sets_of_shards();
    std::vector<GivenRun> runs;
    for (size_t nth = 0; nth < shards.size(); ++nth) {
      const auto found = sets.lower_bound(shards[nth]);
      if (found == sets.end() || found->first != shards[nth])
        refuse("{}: none of the sets that were given has this shard any longer", shards[nth]);
      if (runs.empty() || runs.back().set != found->second) {
        const bool continues = nth > 0 && are_of_one_series(shards[nth - 1], shards[nth]);
        runs.push_back({first_names[nth], found->second, continues});
      }
      sets.erase(found);  // Two forks may have one base.
    }
    return runs;
  }

  std::multimap<std::string, uint32_t> sets_of_shards() const {
    std::vector<std::string> sorted = shards;
    std::ranges::sort(sorted);
    const auto is_shard = [&](const std::string& path) {
      return std::ranges::binary_search(sorted, path);
    };
    std::multimap<std::string, uint32_t> sets;
    // A shell's * names a set once for each of its files, and brings others along.
    const auto adds_nothing = [&](const std::string& path) {
      return sets.contains(path) || is_companion(base_name(path)) ||
             std::ranges::count(left, path) > 0;
    };
    uint32_t number = 0;
    for (const std::vector<std::string>& spellings : parts) {
      if (std::ranges::all_of(spellings, adds_nothing)) continue;
      const FoundSet found(spellings, options.settings, *context);
      if (!found.exists()) continue;
      std::vector<std::string> own = found.listed_shards();
      if (own.empty() || !std::ranges::all_of(own, is_shard))
        own = shard_paths(*found.open(options));
      for (std::string& shard : own) sets.emplace(std::move(shard), number);
      ++number;
    }
    return sets;
  }

  Context* context;
  OpenOptions options;
  std::vector<std::vector<std::string>> parts = {};  // The spellings of each set.
  std::vector<std::string> left = {};
  std::vector<std::string> shards = {};
  std::vector<uint32_t> first_names = {};  // By shard.
};

}  // namespace

void note_given_sets(const DatasetPtr& set, const std::vector<std::string>& spellings,
                     const std::vector<uint32_t>& typed_at, const OpenOptions& options) {
  std::vector<uint32_t> numbers = typed_at;
  if (!options.named_sets.empty()) {
    for (uint32_t& number : numbers) number = options.named_sets.at(number);
  }
  if (numbers.front() == numbers.back()) return;

  GivenSets given{&set->context(), options};
  given.options.progress = {};
  given.options.named_sets.clear();
  given.options.verifies_digests = false;
  Provenance chosen = set->provenance();
  chosen.named.clear();
  for (size_t nth = 0; nth < spellings.size(); ++nth) {
    if (nth == 0 || numbers[nth] != numbers[nth - 1]) given.parts.emplace_back();
    std::string& place =
        chosen.named.emplace_back(resolve_location(spellings[nth], set->context()));
    if (spellings[nth].ends_with('/') && !place.ends_with('/')) place += '/';
    given.parts.back().push_back(place);
  }
  for (const LeftFiles& files : chosen.left)
    given.left.insert(given.left.end(), files.paths.begin(), files.paths.end());
  const std::vector<uint32_t> origins = first_names_of_origins(*set);
  uint64_t first = 0;
  for (ShardFacts& shard : set->shard_facts()) {
    given.shards.push_back(std::move(shard.path));
    uint32_t name = first < set->size() ? set->name_of(first) : set->names_given();
    // A set starts at the same name when its first samples have been dropped.
    const uint32_t start = *std::prev(std::ranges::upper_bound(origins, name));
    if (first == 0 || set->name_of(first - 1) < start) name = start;
    given.first_names.push_back(name);
    first += shard.samples;
  }
  chosen.named_sets = std::move(numbers);
  chosen.given_runs = std::move(given);
  std::const_pointer_cast<Dataset>(set)->set_provenance(std::move(chosen));
}

}  // namespace shardfs
