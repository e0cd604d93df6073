#include "formats/stored/stored_set.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"

namespace shardfs {

std::string commit_author() {
  constexpr size_t kMaxAuthor = 256;
  std::string author = environment_value("SHARDFS_AUTHOR");
  if (author.empty()) {
    passwd entry{};
    passwd* user = nullptr;
    std::array<char, 16384> strings{};
    ::getpwuid_r(::geteuid(), &entry, strings.data(), strings.size(), &user);
    utsname system{};
    ::uname(&system);
    author = fmt::format("{}@{}", user != nullptr ? user->pw_name : std::to_string(::geteuid()),
                         system.nodename);
  }
  return harmless(author.substr(0, kMaxAuthor));
}

RowMeter plain_meter(const Schema& schema, RecordSizes overhead) {
  return [&schema, overhead](const Row& row) {
    RecordSizes sizes = overhead;
    for (size_t i = 0; i < row.size(); ++i) {
      const auto* bytes = std::get_if<std::string>(&row[i]);
      (schema.columns[i].is_blob() ? sizes.blob : sizes.raw) +=
          bytes != nullptr ? bytes->size() : sizeof(int64_t);
    }
    return sizes;
  };
}

std::vector<uint64_t> StoredSet::samples_holding(
    size_t column, const std::unordered_set<std::string_view>& texts) const {
  std::vector<uint64_t> samples;
  if (texts.empty()) return samples;
  scan(column, [&](uint64_t sample, const ValueView& value) {
    if (texts.contains(std::get<std::string_view>(value))) samples.push_back(sample);
  });
  return samples;
}

NameRuns StoredSet::names_touched(uint64_t /*after*/, uint64_t /*last*/) const {
  return {{0, static_cast<uint32_t>(names_given())}};
}

void StoredSet::refuse_unkept_commit(uint64_t commit, uint64_t oldest, uint64_t last) const {
  refuse("{}: {}; the set has {}", path(),
         commit > 0 && commit < oldest ? fmt::format("commit {} was pruned", commit)
                                       : fmt::format("no commit {}", commit),
         oldest == last ? fmt::format("only commit {}", last)
                        : fmt::format("commits {} to {}", oldest, last));
}

NameRuns StoredSet::names_changed_in(const Column& /*column*/, uint64_t after) const {
  return after > 0 ? names_touched(after, last_commit())
                   : NameRuns{{0, static_cast<uint32_t>(names_given())}};
}

void require_loggable(const std::string& message) {
  constexpr size_t kMaxMessage = 4096;
  if (message.size() > kMaxMessage || !is_utf8(message))
    refuse("a commit's message must be UTF-8, of at most {} bytes", kMaxMessage);
}

}  // namespace shardfs
