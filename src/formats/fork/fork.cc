#include "formats/fork/fork.h"

#include <set>

#include "base/files/path.h"
#include "dataset/wrappers/concat.h"
#include "formats/fork/fork_set.h"

namespace shardfs {
namespace {

DatasetPtr open_forks(const OpenRequest& request) {
  std::vector<DatasetPtr> forks;
  std::set<std::string> paths;
  for (const std::string& spelling : request.spellings) {
    if (request.spellings.size() > 1 && is_companion(base_name(spelling))) continue;
    if (!is_fork(spelling, *request.context)) {
      refuse("{}: not a fork; name each fork's file, and no other set with them",
             safe_location(spelling, *request.context));
    }
    DatasetPtr fork = ForkSet::open(spelling, request, *request.context);
    if (paths.insert(fork->path()).second) forks.push_back(std::move(fork));
  }
  if (forks.empty()) fail_no_such_set(request.spellings[0], *request.context);
  const std::string path = forks[0]->path();
  return unite(path, std::move(forks));
}

}  // namespace

bool is_fork(const std::string& as_typed, Context& context) {
  const SetName name = SetName::from_path(as_typed, context);
  if (!name.may_be_file(as_typed)) return false;
  const std::string path = name.path();
  if (!is_url(path) && !is_local_file(path)) return false;
  try {
    if (is_url(path) && !file_size(path, context)) return false;
    return open_bytes(path, context)->read_up_to(0, kForkMagic.size()) == kForkMagic;
  } catch (const Error& error) {
    // Whatever opens the file next says why it cannot.
    if (error.is_unavailable() && error.code() != EACCES && error.code() != ENOKEY) throw;
    return false;
  }
}

std::vector<std::string> base_of_fork(const std::string& as_typed, Context& context) {
  const ForkFilePtr file = open_fork_file(as_typed, context);
  return base_locations(read_base_record(*file, ForkState::read(*file, file->head())),
                        file->path());
}

const Format kFork = {
    .key = "fork",
    .title = "fork",
    .recognises = [](std::string_view start,
                     const ByteSource&) { return start.starts_with(kForkMagic); },
    .open = open_forks,
    .claims = is_fork,
    .has_base = true,
    .can_change = true,
};

}  // namespace shardfs
