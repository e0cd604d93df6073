#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <map>
#include <mutex>
#include <thread>

#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/text.h"
#include "io/remote/s3/s3_client.h"

namespace shardfs {
namespace {

constexpr uint64_t kMaxProfileFileSize = 4 << 20;
constexpr uint64_t kMaxCommandOutput = 1 << 20;
constexpr int64_t kRenewalMargin = 300;

using Profile = std::map<std::string, std::string>;

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = environment_value(name); !value.empty()) return value;
  }
  return "";
}

std::string aws_file(const char* variable, std::string_view name) {
  std::string path = environment_value(variable);
  if (path.empty()) path = join_path("~/.aws", name);
  return path.starts_with("~/") ? home_folder() + path.substr(1) : absolute_path(path);
}

// The keys of a file's section, with those nested under `s3 =` as "s3.key". `[kind name]` is looked
// for, or `[name]` if `kind` is empty. Empty if there is no such section.
std::optional<Profile> read_section(const std::string& path, std::string_view kind,
                                    const std::string& name) {
  // A home that this user cannot enter has no such file, as botocore sees it.
  if (::access(path.c_str(), F_OK) != 0) return std::nullopt;
  const std::string text = File::open(path, O_RDONLY).read_stream(kMaxProfileFileSize);
  const auto is_wanted = [&](std::string_view title) {
    if (title == name && (kind.empty() || (kind == "profile" && name == "default"))) return true;
    if (kind.empty() || !title.starts_with(kind) || title.find_first_of(" \t") != kind.size())
      return false;
    title = trim(title.substr(kind.size()));
    return title == name || title == '"' + name + '"' || title == '\'' + name + '\'';
  };
  std::optional<Profile> section;
  bool is_inside = false;
  std::string outer_key;
  size_t outer_indent = SIZE_MAX;  // Lines that are deeper than a key are nested under it.
  for (const std::string_view whole : split(without_bom(text), '\n')) {
    const std::string_view line = trim(whole);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    const size_t indent = whole.find_first_not_of(" \t");
    const size_t equals = line.find_first_of("=:");
    if (line[0] == '[') {
      is_inside = is_wanted(trim(line.substr(1, line.find(']') - 1)));
      if (is_inside) section.emplace();
      outer_indent = SIZE_MAX;
    } else if (is_inside && equals != std::string_view::npos) {
      const std::string key = lower_case(trim(line.substr(0, equals)));
      const bool is_nested = indent > outer_indent;
      (*section)[is_nested ? fmt::format("{}.{}", outer_key, key) : key] =
          trim(line.substr(equals + 1));
      if (is_nested) continue;
      outer_key = key;
      outer_indent = indent;
    }
  }
  return section;
}

// A profile has a section in each of two files.
struct ProfileParts {
  Profile config;
  Profile credentials;

  Profile merged() const {
    Profile all = credentials;
    all.insert(config.begin(), config.end());
    return all;
  }
};

// The places are fixed at the first use, as a daemon leaves its directory afterwards.
struct ProfileSource {
  std::string chosen = first_variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  std::string name = chosen.empty() ? "default" : chosen;
  std::string config = aws_file("AWS_CONFIG_FILE", "config");
  std::string credentials = aws_file("AWS_SHARED_CREDENTIALS_FILE", "credentials");
  std::string directory = real_path(".");

  ProfileParts read() const {
    const auto configured = read_section(config, "profile", name);
    const auto secret = read_section(credentials, "", name);
    if (!configured && !secret && !chosen.empty()) {
      fail(EIO, "the AWS profile {0} is in neither {1}, as [profile {3}], nor {2}, as [{3}]",
           quote(name), config, credentials, name);
    }
    return {configured.value_or(Profile()), secret.value_or(Profile())};
  }
};

// The profile as it was first read, for the settings that do not change under a mount.
struct FirstProfile {
  std::mutex mutex;
  std::optional<Profile> values;
};

std::string profile_value(const std::string& key, Context& context) {
  auto& [mutex, values] = context.state<FirstProfile>();
  const std::lock_guard lock(mutex);
  if (!values) values = context.state<ProfileSource>().read().merged();
  return (*values)[key];
}

// The endpoint that the profile gives S3, in its `services` section or for all services.
struct ProfileEndpoint {
  std::mutex mutex;
  std::optional<std::string> url;
};

std::string profile_endpoint(Context& context) {
  auto& [mutex, url] = context.state<ProfileEndpoint>();
  const std::lock_guard lock(mutex);
  if (url) return *url;
  std::string own;
  if (const std::string name = profile_value("services", context); !name.empty()) {
    const std::string& path = context.state<ProfileSource>().config;
    auto services = read_section(path, "services", name);
    // Going on would send the keys to Amazon.
    if (!services || services->empty())
      fail(EIO, "the AWS profile names the section [services {}], which is missing or empty in {}",
           name, path);
    own = (*services)["s3.endpoint_url"];
  }
  return url.emplace(own.empty() ? profile_value("endpoint_url", context) : own);
}

bool ignores_configured_endpoints(Context& context) {
  std::string text = environment_value("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS");
  if (text.empty()) text = profile_value("ignore_configured_endpoint_urls", context);
  return equal_ignoring_case(text, "true");
}

struct KeysInUse {
  std::timed_mutex mutex;
  AwsKeys keys;
  int64_t renew_at = 0;
};

// Returns the errno, or 0.
int spawn_shell(pid_t& child, std::string command, const std::string& directory,
                const File& output) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  if (::access(directory.c_str(), X_OK) == 0)
    ::posix_spawn_file_actions_addchdir_np(&actions, directory.c_str());
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;  // A daemon's threads block signals.
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  std::string shell = "/bin/sh";
  std::string flag = "-c";
  const std::array<char*, 4> words = {shell.data(), flag.data(), command.data(), nullptr};
  const int code = ::posix_spawn(&child, words[0], &actions, &attributes, words.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return code;
}

// Runs a line of the user's own configuration through the shell, and returns what it prints. Errors
// name `subject`, since the line may hold a secret.
std::string output_of_command(const std::string& command, const std::string& directory,
                              const std::string& subject, Context& context) {
  const double timeout = context.access().timeout;
  const File output(::memfd_create("output", MFD_CLOEXEC), subject);
  pid_t child = 0;
  if (const int code = spawn_shell(child, command, directory, output))
    fail_system(subject, "run", code);
  const auto deadline = WaitClock::now() + Seconds(timeout);
  int status = 0;
  try {
    while (::waitpid(child, &status, WNOHANG) == 0) {
      check_still_wanted(context);
      if (WaitClock::now() > deadline)
        fail(EIO, "{} did not end within timeout={:g}", subject, timeout);
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  } catch (...) {
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
    throw;
  }
  if (status != 0) {
    fail(EIO, "{} failed with exit code {}", subject,
         WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
  }
  return output.read_all(kMaxCommandOutput);
}

AwsKeys keys_from_process(const std::string& command, Context& context) {
  const ProfileSource& source = context.state<ProfileSource>();
  const std::string subject =
      fmt::format("credential_process of the AWS profile {}", quote(source.name));
  // A parser's complaint would quote the secrets.
  const Json answer =
      Json::parse(output_of_command(command, source.directory, subject, context), nullptr, false);
  const auto text = [&](const char* key) {
    return answer.contains(key) && answer[key].is_string() ? text_member(answer, key) : "";
  };
  AwsKeys keys{text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken"),
               parse_iso_time(text("Expiration"))};
  if (keys.id.empty() || keys.secret.empty())
    fail(EIO, "{} printed no JSON with AccessKeyId and SecretAccessKey", subject);
  return keys;
}

// Keys and their token are never put together from two files.
std::optional<AwsKeys> keys_in(Profile section, const std::string& path) {
  if (!section.contains("aws_access_key_id")) return std::nullopt;
  const char* token =
      section.contains("aws_security_token") ? "aws_security_token" : "aws_session_token";
  AwsKeys keys{section["aws_access_key_id"], section["aws_secret_access_key"], section[token]};
  if (keys.id.empty() || keys.secret.empty())
    fail(EIO, "{}: the profile has only one of aws_access_key_id and aws_secret_access_key", path);
  return keys;
}

// In botocore's order. Where that would take a role or a sign-on, no other keys stand in for it.
AwsKeys look_up_keys(Context& context) {
  AwsKeys given{environment_value("AWS_ACCESS_KEY_ID"), environment_value("AWS_SECRET_ACCESS_KEY"),
                first_variable({"AWS_SECURITY_TOKEN", "AWS_SESSION_TOKEN"})};
  if (given.id.empty() != given.secret.empty())
    fail(EIO, "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
  if (!given.id.empty()) return given;

  const ProfileSource& source = context.state<ProfileSource>();
  const ProfileParts parts = source.read();
  Profile profile = parts.merged();
  const auto refuse_if_it_has = [&](const char* key) {
    if (!profile.contains(key)) return;
    fail(EIO,
         "the AWS profile {0} needs a role or single sign-on; use another profile that has "
         "`credential_process = aws configure export-credentials --profile {0}`",
         quote(source.name));
  };
  // A sign-on without an account and a role gives only a token for other services.
  for (const char* key : {"role_arn", "sso_account_id", "sso_role_name"}) refuse_if_it_has(key);
  if (const auto keys = keys_in(parts.credentials, source.credentials)) return *keys;
  refuse_if_it_has("login_session");
  if (const std::string& command = profile["credential_process"]; !command.empty())
    return keys_from_process(command, context);
  if (const auto keys = keys_in(parts.config, source.config)) return *keys;
  for (const char* key : {"sso_session", "sso_start_url"}) refuse_if_it_has(key);
  fail(EIO,
       "no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; for a "
       "public bucket, give the setting `anonymous`");
}

}  // namespace

AwsKeys aws_keys(Context& context, const AwsKeys& refused) {
  auto& [mutex, keys, renew_at] = context.state<KeysInUse>();
  const auto lock = lock_interruptibly(mutex, [&] { check_still_wanted(context); });
  const int64_t now = std::time(nullptr);
  if (now >= renew_at || keys == refused) {
    keys = look_up_keys(context);
    renew_at = keys.expiry == 0
                   ? INT64_MAX
                   : std::max(keys.expiry - kRenewalMargin, now + (keys.expiry - now) / 2);
  }
  return keys;
}

std::string aws_region(Context& context) {
  std::string region = first_variable({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (region.empty()) region = profile_value("region", context);
  return region.empty() ? "us-east-1" : region;
}

std::string aws_endpoint(Context& context) {
  std::string endpoint = context.access().endpoint;
  if (endpoint.empty() && !ignores_configured_endpoints(context)) {
    endpoint = first_variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
    if (endpoint.empty()) endpoint = profile_endpoint(context);
  }
  if (!endpoint.empty()) require_endpoint(endpoint);
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint;
}

AddressingStyle aws_addressing_style(Context& context) {
  if (const auto given = context.access().addressing_style) return *given;
  const std::string style = profile_value("s3.addressing_style", context);
  if (style == "path") return AddressingStyle::kPath;
  if (style == "virtual") return AddressingStyle::kVirtual;
  if (style.empty() || style == "auto") return AddressingStyle::kAuto;
  fail(EIO, "the AWS profile's addressing_style is one of auto|path|virtual, not {}", quote(style));
}

int64_t parse_iso_time(const std::string& text) {
  tm time{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  if (rest == nullptr) return 0;
  while (*rest == '.' || is_digit(*rest)) ++rest;
  tm zone{};
  ::strptime(rest, "%z", &zone);
  return ::timegm(&time) - zone.tm_gmtoff;
}

}  // namespace shardfs
