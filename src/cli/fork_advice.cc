#include "cli/fork_advice.h"

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "cli/help.h"
#include "daemon/access_handover.h"
#include "dataset/history/marks.h"
#include "ingest/setting_table.h"
#include "io/location.h"
#include "io/remote/http/web_url.h"

namespace shardfs {

std::string command_to_fork(const std::vector<std::string>& as_typed,
                            const SettingTexts& settings) {
  Context& context = default_context();
  std::string command = "shardfs fork";
  for (const std::string& spelling : as_typed) {
    std::string location = resolve_location(spelling, context);
    if (spelling.ends_with('/') && !location.ends_with('/')) location += '/';
    command += ' ' + shell_word(location);
  }
  command.append(" ").append(kAdvisedFork);
  SettingTexts flags = given_settings(context.access());
  flags.insert(settings.begin(), settings.end());
  for (const auto& [key, text] : flags) {
    const Setting* setting = find_setting(key, kForOpening | kForReading);
    if (setting == nullptr) continue;
    const std::string flag = ' ' + flag_of(*setting);
    if (setting->about.argument.empty()) {
      command += flag;
      continue;
    }
    for (const std::string_view value : setting->values_in(text))
      command += flag + '=' + shell_word(safe_location(std::string(value), context));
  }
  return command;
}

void advise_fork(std::string_view reason, const std::vector<std::string>& as_typed,
                 const SettingTexts& settings) {
  const bool had_secret = !secret_urls(default_context()).empty();
  fail(EROFS, "{}. A fork of it takes edits, and leaves it as it is: run `{}`{}, and edit {}",
       reason, command_to_fork(as_typed, settings),
       had_secret ? " with the URL's secret put back" : "", kAdvisedFork);
}

void require_editable_format(const FoundSet& found, const std::vector<std::string>& as_typed,
                             const SettingTexts& settings) {
  if (!found.exists() || found.format().can_change) return;
  advise_fork(fmt::format("{}: the set is {}, which is only read",
                          safe_location(as_typed[0], default_context()), found.format().title),
              as_typed, settings);
}

}  // namespace shardfs
