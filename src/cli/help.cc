#include "cli/help.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

namespace shardfs {
namespace {

constexpr std::string_view kIntroduction =
    R"(Mounts a dataset as ordinary files, where it lies and without unpacking it.
Usage: shardfs COMMAND [OPTIONS] ...
)";

constexpr std::string_view kAboutSets = R"(
A SET is a shard, a folder or pattern of shards, a zip, a folder of loose files,
a fork, or a mount point. Shards are Parquet, Arrow, JSON Lines, CSV, TSV,
WebDataset, TFRecord, MDS or MindRecord. A SET may be on a disk, or at an s3://,
hf:// or https:// URL. Only MindRecord is changed in place: fork any other set.

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 some files were left out.

Example:
  shardfs mount photos.zip mnt          # then read mnt/README.txt
  shardfs unmount mnt
  shardfs fork photos.zip clean.shardfs
  shardfs mount clean.shardfs mnt -o edit
  rm -r mnt/data.width=..31/samples/*   # drops the tiny images
  shardfs unmount mnt                   # commits
  shardfs copy clean.shardfs clean --to parquet
)";

std::string section(std::string_view heading, const std::vector<HelpRow>& rows) {
  return rows.empty() ? "" : fmt::format("\n{}:\n{}", heading, help_text(rows));
}

std::string with_argument(std::string_view name, char mark, std::string_view argument) {
  return argument.empty() ? std::string(name) : fmt::format("{}{}{}", name, mark, argument);
}

bool has_option(const Command& command, std::string_view flag) {
  return std::ranges::any_of(command.options,
                             [&](const CommandOption& option) { return option.names == flag; });
}

std::string operand_form(const Operand& operand) {
  if (operand.follows_sets()) return "SET... " + operand.name;
  if (operand.fills == Operand::kOptionalPath) return '[' + operand.name + ']';
  return operand.fills == Operand::kSets && operand.name == "SET" ? "SET..." : operand.name;
}

std::vector<HelpRow> operand_rows(const Command& command) {
  std::vector<HelpRow> rows;
  for (const Operand& operand : command.operands) {
    if (operand.follows_sets()) rows.push_back({Operand{}.name, Operand{}.help});
    rows.push_back({operand.name, operand.help});
  }
  return rows;
}

// A mount takes its settings after -o, and every other command as flags.
std::string setting_sections(const Command& command) {
  const std::vector<const Setting*> flags = flag_settings(command);
  std::string text;
  for (const SettingTopic& topic : setting_topics()) {
    std::vector<HelpRow> rows;
    for (const Setting& setting : topic.settings) {
      const SettingHelp& about = setting.about;
      if (command.mounts && (setting.users & kForMount) != 0) {
        rows.push_back({with_argument(about.key, '=', about.argument), about.full_help()});
      } else if (std::ranges::count(flags, &setting) > 0) {
        rows.push_back({with_argument(flag_of(setting), ' ', about.argument), about.full_help()});
      }
    }
    text += section(fmt::format("Options {}for {}", command.mounts ? "of -o " : "", topic.subject),
                    rows);
  }
  return text;
}

}  // namespace

std::string program_help(const std::vector<CommandGroup>& groups) {
  std::string text(kIntroduction);
  for (const CommandGroup& group : groups) {
    std::vector<HelpRow> rows;
    for (const Command& command : group.commands) {
      rows.push_back({command.name, command.summary});
      if (command.alias != nullptr) rows.back().form += fmt::format(", {}", command.alias);
    }
    text += section(group.heading, rows);
  }
  text += section("Options", {{"-h,--help", "Show this, or after a command, its options"},
                              {"--version", "Show the version"}});
  return text.append(kAboutSets);
}

std::string command_help(const Command& command) {
  std::string text = fmt::format("{}.\nUsage: shardfs {} [OPTIONS]", command.summary, command.name);
  for (const Operand& operand : command.operands) text += ' ' + operand_form(operand);
  text += command.examples.size() > 1 ? "\n\nExamples:\n" : "\n\nExample:\n";
  for (const char* example : command.examples)
    text += fmt::format("  shardfs {} {}\n", command.name, example);
  text += section("Operands", operand_rows(command));

  std::vector<HelpRow> options;
  options.reserve(command.options.size());
  for (const CommandOption& option : command.options)
    options.push_back({with_argument(option.names, ' ', option.argument), option.help});
  if (!command.mounts) options.push_back({kJsonOption.names, kJsonOption.help});
  options.push_back({"-h,--help", "Show this. Defaults stand in parentheses"});
  text += section("Options", options);
  for (const HelpTable& table : command.explains) text += section(table.heading, table.rows());
  return text + setting_sections(command);
}

std::vector<const Setting*> flag_settings(const Command& command) {
  std::vector<const Setting*> flags;
  for (const SettingUsers users : command.settings) {
    for (const Setting& setting : settings_of(users)) {
      const auto has_key = [&](const Setting* flag) {
        return flag->about.key == setting.about.key;
      };
      // A flag may be both the command's own and a setting for opening any set.
      if (std::ranges::none_of(flags, has_key) && !has_option(command, flag_of(setting)))
        flags.push_back(find_setting(setting.about.key, users));
    }
  }
  return flags;
}

std::string flag_of(const Setting& setting) {
  std::string flag = fmt::format("--{}", setting.about.key);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

}  // namespace shardfs
