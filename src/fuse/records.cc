#include "fuse/records.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/fail.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"

namespace shardfs {
namespace {

std::string state_directory() {
  if (const char* state = std::getenv("XDG_STATE_HOME"); state != nullptr && state[0] == '/') {
    return join_path(state, "shardfs");
  }
  const char* home = std::getenv("HOME");
  if (home == nullptr || home[0] != '/') {
    const passwd* user = ::getpwuid(::geteuid());  // mount(8) and systemd set no HOME.
    home = user != nullptr ? user->pw_dir : "/";
  }
  return join_path(home, ".local/state/shardfs");
}

void make_parent(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(parent_of(path), error);
  if (error) fail_system(parent_of(path), "create", error.value());
}

}  // namespace

Records::Records(const SetName& set)
    : default_staging_(set.staging()),
      stem_(join_path(state_directory(),
                      fmt::format("{}-{}", set.name.substr(0, 100), hash_text(set.path())))) {}

std::string Records::log_path() const {
  make_parent(stem_);
  return stem_ + ".log";
}

std::string Records::load(std::string_view suffix) const {
  constexpr uint64_t kMaxRecordSize = 1 << 30;
  try {
    return File::open_regular(stem_ + std::string(suffix)).read_all(kMaxRecordSize);
  } catch (const Error&) {
    return "";
  }
}

void Records::save(std::string_view suffix, std::string_view text) const {
  try {
    const std::string path = stem_ + std::string(suffix);
    make_parent(path);
    File::open(path + ".new", O_WRONLY | O_CREAT | O_TRUNC, 0600).write(0, text);
    rename_file(path + ".new", path);
  } catch (const Error& error) {
    log_line(fmt::format("{}; set XDG_STATE_HOME to a directory that you can write", error.what()));
  }
}

Json Records::last_report() const {
  Json report = Json::parse(load(".report.json"), nullptr, false);
  if (!report.is_object()) report = nullptr;
  return report;
}

void Records::save_report(const Json& report) const { save(".report.json", json_text(report)); }

std::string Records::staging() const {
  const std::string path = load(".staging-path");
  return path.starts_with('/') ? path : default_staging_;
}

void Records::save_staging(const std::string& path) const {
  if (path != staging()) save(".staging-path", path);
}

}  // namespace shardfs
