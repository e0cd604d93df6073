#include "daemon/access_handover.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/files/path.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/channel.h"
#include "ingest/setting_table.h"
#include "io/remote/digest.h"
#include "io/remote/http/web_url.h"
#include "io/remote/hub/hub.h"
#include "io/remote/remote_object.h"

namespace shardfs {
namespace {

constexpr int kHandoverTimeoutMs = 10'000;

uint64_t handover_address(const std::string& device) {
  return load_little<uint64_t>(sha256_of(fmt::format("{} {}", ::geteuid(), device)).data());
}

// These belong together, so they are taken from the other process either all or not at all.
constexpr auto kIdentityVariables =
    std::to_array<const char*>({"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
                                "AWS_SECURITY_TOKEN", "AWS_PROFILE", "AWS_DEFAULT_PROFILE"});

HttpFields access_variables() {
  HttpFields variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view line = *entry;
    const std::string name(line.substr(0, line.find('=')));
    const std::string value = environment_value(name.c_str());
    const bool is_trust = std::ranges::count(kTrustVariables, name) > 0;
    if (value.empty() || (!is_trust && !name.starts_with("AWS_"))) continue;
    const bool is_path = (is_trust || name.ends_with("_FILE")) && !value.starts_with('~');
    variables[name] = is_path ? absolute_path(value) : value;
  }
  return variables;
}

// JSON holds only UTF-8, and a path is any bytes.
Json packed_fields(const HttpFields& fields) {
  Json list = Json::array();
  for (const auto& [name, value] : fields) {
    list.push_back(percent_encode(name, "%"));
    list.push_back(percent_encode(value, "%"));
  }
  return list;
}

HttpFields unpacked_fields(const Json& all, const char* key) {
  const std::vector<std::string> texts = text_list_member(all, key);
  HttpFields fields;
  for (size_t at = 0; at + 1 < texts.size(); at += 2)
    fields[percent_decode(texts[at]).value_or("")] = percent_decode(texts[at + 1]).value_or("");
  return fields;
}

// All that another process of this user needs to reach what this one reaches: the access settings,
// the AWS_* and HF_* variables, signed URLs and commits. It holds secrets. Null if none is needed.
Json export_access(Context& context) {
  if (!has_pinned_objects("", context) && context.access().key_file.empty() &&
      context.access().base.empty())
    return nullptr;
  HttpFields settings = given_settings(context.access());
  HttpFields variables = access_variables();
  // The other process may be about to write to some other bucket, with settings of its own.
  if (!has_pinned_objects("s3://", context)) {
    for (const char* key : {"endpoint", "addressing_style", "anonymous", "requester_pays"})
      settings.erase(key);
    std::erase_if(variables, [](const auto& variable) {
      return std::ranges::count(kTrustVariables, variable.first) == 0;
    });
  }
  const HttpFields commits = hub_commits(context);
  return {{"commits", packed_fields(commits)},
          {"hub", packed_fields(commits.empty() ? HttpFields() : hub_variables(context))},
          {"settings", packed_fields(settings)},
          {"variables", packed_fields(variables)},
          {"urls", packed_fields(secret_urls(context))}};
}

// Takes from it what this process was not told itself. No other thread may be reading.
void import_access(const Json& all, Context& context) {
  const HttpFields own = given_settings(context.access());
  for (const auto& [key, value] : unpacked_fields(all, "settings")) {
    const Setting* setting = find_setting(key, kForReading);
    if (setting == nullptr || own.contains(key)) continue;
    for (const std::string_view each : setting->values_in(value))
      setting->apply(context.access(), each);
  }
  HttpFields variables = unpacked_fields(all, "variables");
  if (std::ranges::any_of(kIdentityVariables,
                          [](const char* name) { return !environment_value(name).empty(); })) {
    for (const char* name : kIdentityVariables) variables.erase(name);
  }
  for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 0);
  for (const auto& [location, url] : unpacked_fields(all, "urls"))
    add_secret_url(location, url, context);
  adopt_hub_variables(unpacked_fields(all, "hub"), context);
  for (const auto& [repository, commit] : unpacked_fields(all, "commits"))
    pin_hub_commit(repository, commit, context);
}

Json access_of(const MountEntry& mount) {
  auto daemon = Channel::connect(handover_address(mount.device));
  if (!daemon || daemon->peer().uid != ::geteuid()) return nullptr;
  const auto message = daemon->receive(kHandoverTimeoutMs);
  return message ? parse_json(text_member(*message, "access")) : Json();
}

}  // namespace

AccessHandover::AccessHandover(const std::string& device)
    : access_(export_access(default_context())) {
  if (access_.is_null()) return;
  // The daemon of an earlier mount that had this device may be about to end.
  for (int attempts_left = 100; !listener_; --attempts_left) {
    try {
      listener_ = Channel::listen(handover_address(device));
    } catch (const Error& error) {
      if (error.code() != EADDRINUSE || attempts_left == 0) {
        log_line(fmt::format("{}; commands need the mount's settings again", error.what()));
        return;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

void AccessHandover::answer() const {
  const Channel client(File(::accept4(descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK),
                            "control socket"));
  if (client.peer().uid == ::geteuid()) client.send({{"access", json_text(access_)}});
}

void adopt_access_of(const MountEntry& mount) {
  if (const Json all = access_of(mount); !all.is_null()) import_access(all, default_context());
}

bool was_given_key(const MountEntry& mount) {
  const Json all = access_of(mount);
  return !all.is_null() && unpacked_fields(all, "settings").contains("key_file");
}

}  // namespace shardfs
