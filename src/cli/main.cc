#include <sys/resource.h>

#include <CLI/CLI.hpp>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <set>

#include "base/context/context.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/source.h"
#include "formats/stored/stored_set.h"
#include "fuse/adapter/watcher.h"
#include "ingest/ingest_formats.h"
#include "io/location.h"
#include "io/remote/http/web_url.h"
#include "io/remote/hub/hub_client.h"

namespace shardfs {
namespace {

constexpr std::string_view kSets = "SET...";

std::string table_text(const HelpTable& table) {
  std::string text = fmt::format("{}\n", table.heading);
  for (const SettingHelp& option : table.rows) {
    const std::string form =
        fmt::format("{}{}{}", option.key, option.argument.empty() ? "" : "=", option.argument);
    text += fmt::format("  {:<27} {}\n", form, option.full_help());
  }
  return text + "\n";
}

// CLI11 allows no space in an operand's name, and would add dots to the last one too.
class HelpFormatter final : public CLI::Formatter {
 public:
  std::string make_option_name(const CLI::Option* option, bool is_positional) const override {
    std::string name = Formatter::make_option_name(option, is_positional);
    if (name.starts_with(kSets)) name.insert(kSets.size(), " ");
    return name;
  }

  std::string make_option_usage(const CLI::Option* option) const override {
    if (option->get_name().starts_with(kSets)) return make_option_name(option, true);
    return Formatter::make_option_usage(option);
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_positional() ? "" : Formatter::make_option_opts(option);
  }
};

std::vector<std::string> option_names(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

const CLI::App& command_named(const CLI::App& program, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : program.get_subcommands({})) {
    if (command->check_name(word)) return *command;
    names.push_back(command->get_name());
  }
  refuse("unknown command {}; {}", quote(word),
         suggestion(word, names, "`shardfs --help` lists the commands"));
}

// `word` is what the user typed, which may hold several short options. Throws if there is no such
// option.
bool takes_value(const CLI::App& app, const std::string& name, const std::string& word) {
  if (const CLI::Option* option = app.get_option_no_throw(name))
    return option->get_items_expected_max() > 0;
  const std::string typed = word.substr(0, word.find('='));
  const std::string help = fmt::format("see `shardfs {}--help`",
                                       app.get_parent() == nullptr ? "" : app.get_name() + " ");
  refuse("unknown option {}; {}", quote(typed), suggestion(typed, option_names(app), help));
}

struct SortedWords {
  std::vector<std::string> for_parser;  // With each operand's position in its place.
  std::vector<std::string> operands;
};

// CLI11 takes the operand [a,b] for a list and ++ for the end of a command, and gives `--steps=`
// the next word. So it gets to see no operand, and each value as a word of its own.
SortedWords sort_words(const CLI::App& program, const std::vector<std::string>& words) {
  SortedWords sorted;
  std::vector<std::string>& out = sorted.for_parser;
  const CLI::App* app = &program;
  bool are_options_over = false;
  for (auto next = words.begin(); next != words.end();) {
    const std::string& word = *next++;
    const auto add_value = [&](size_t start, bool is_attached) {
      if (is_attached || next != words.end())
        out.push_back(is_attached ? word.substr(start) : *next++);
    };
    if (are_options_over || word.size() < 2 || word[0] != '-' || is_digit(word[1])) {
      if (app == &program) {
        app = &command_named(program, word);
        out.push_back(word);
      } else {
        out.push_back(std::to_string(sorted.operands.size()));
        sorted.operands.push_back(
            safe_location(word, default_context()));  // No message then shows a URL's secrets.
      }
    } else if (word == "--") {
      are_options_over = true;
    } else if (word[1] == '-') {
      const std::string name = word.substr(0, word.find('='));
      const bool has_value = takes_value(*app, name, word);
      out.push_back(has_value ? name : word);
      if (has_value) add_value(name.size() + 1, name != word);
    } else {
      for (size_t at = 1; at < word.size(); ++at) {
        out.push_back({'-', word[at]});
        if (!takes_value(*app, out.back(), word)) continue;
        add_value(at + 1, at + 1 < word.size());
        break;
      }
    }
  }
  return sorted;
}

template <typename Value>
CLI::Option* add_option(CLI::App& app, const CommandOption& option, Value& value) {
  if constexpr (std::is_same_v<Value, bool>) {
    return app.add_flag(option.names, value, option.help);
  } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
    return app.add_option(option.names, value, option.help)->allow_extra_args(false);
  } else {
    const auto keep = [&value](const std::string& text) { value = text; };
    return app.add_option_function<std::string>(option.names, keep, option.help);
  }
}

void add_setting(CLI::App& app, const Setting& setting, SettingTexts& texts) {
  std::string name = fmt::format("--{}", setting.about.key);
  std::ranges::replace(name, '_', '-');
  // A setting may be both the command's own and one for opening any set.
  if (app.get_option_no_throw(name) != nullptr) return;
  const auto keep = [setting, &texts](const std::vector<std::string>& values) {
    for (const std::string& value : values) take_setting(setting, value, default_context(), texts);
  };
  const std::string help = setting.about.full_help();
  if (setting.about.argument.empty()) {
    app.add_flag_callback(
        name, [keep] { keep({""}); }, help);
    return;
  }
  auto* added = app.add_option_function<std::vector<std::string>>(name, keep, help);
  added->type_name(std::string(setting.about.argument))->allow_extra_args(false)->expected(1);
  if (setting.about.repeats) added->take_all();
}

class CommandLine {
 public:
  CommandLine() {
    app_.formatter(std::make_shared<HelpFormatter>());
    app_.set_version_flag("--version", "shardfs " SHARDFS_VERSION);
    app_.require_subcommand(1);
    app_.footer(
        "SET is any shard, the shards' common prefix, their directory, or where they are mounted.\n"
        "Shards are MindRecord, Parquet, Arrow, MDS, TFRecord, WebDataset, JSON Lines or CSV.\n"
        "A zip or a folder of loose files is a set too, and so is an s3://, hf:// or https:// "
        "URL.\n"
        "To look at a mounted set, open its gallery/index.html in a browser.\n"
        "Exit codes: 0 done, 1 failed, 2 wrong usage, 3 some files were left out.\n\n"
        "Example:\n  shardfs pack photos train.mindrecord && shardfs mount train.mindrecord mnt");
    for (const std::vector<Command>& group :
         {mount_commands(), staging_commands(), writing_commands(), editing_commands(),
          reading_commands()}) {
      for (const Command& command : group) add_command(command);
    }
  }

  // Returns the exit code if there is nothing to run.
  std::optional<ExitCode> parse(int argc, char** argv) {
    try {
      SortedWords words = sort_words(app_, {argv + 1, argv + argc});
      operands_ = std::move(words.operands);
      std::ranges::reverse(words.for_parser);
      app_.parse(words.for_parser);
      return std::nullopt;
    } catch (const CLI::Success& done) {
      app_.exit(done);
      return kDone;
    } catch (const CLI::ParseError& error) {
      const auto chosen = app_.get_subcommands();
      log_line(fmt::format("{}; see `shardfs {}--help`", error.what(),
                           chosen.empty() ? "" : chosen[0]->get_name() + " "));
    } catch (const Error& error) {
      log_line(error.what());
    }
    return kWrongUsage;
  }

  ExitCode run() const {
    const auto work = [this] { return chosen_->run(arguments_); };
    const bool writes = chosen_->writes && !arguments_.dry_run;
    return writes ? run_interruptibly("its unfinished work has been removed", work) : work();
  }

 private:
  void add_command(const Command& command) {
    CLI::App& app = *app_.add_subcommand(command.name, command.summary)->allow_extras();
    if (command.alias != nullptr) app.alias(command.alias);
    std::string tables;
    for (const HelpTable& table : command.explains) tables += table_text(table);
    app.footer(fmt::format("{}Example:\n  shardfs {} {}", tables, command.name, command.example));
    if (app.get_name() != "mount")
      app.add_flag("--json", arguments_.json, "Print the result as JSON");
    for (const Operand& operand : command.operands) add_operand(app, operand);
    for (const CommandOption& option : command.options) {
      const auto add = [&](auto target) { return add_option(app, option, arguments_.*target); };
      CLI::Option* added = std::visit(add, option.target)->type_name(option.argument);
      if (option.excludes != nullptr) added->excludes(option.excludes);
    }
    std::set<std::string_view> keys;
    for (const SettingUsers users : command.settings) {
      for (const Setting& setting : settings_of(users)) {
        if (keys.insert(setting.about.key).second) add_setting(app, setting, arguments_.settings);
      }
    }
    app.callback([this, &app, command] { choose(app, command); });
  }

  void add_operand(CLI::App& app, const Operand& operand) {
    const auto take = [this, &app, operand](std::vector<std::string> words) {
      for (std::string& word : words) word = operands_.at(std::stoul(word));
      take_operand(app.get_name(), operand, std::move(words));
      return true;
    };
    const bool is_two =
        operand.fills == Operand::kSetsAndPath || operand.fills == Operand::kSetsAndSteps;
    CLI::Option* added = app.add_option(
        is_two ? std::string(kSets) + operand.name : operand.name, CLI::callback_t(take),
        is_two ? Operand{}.help + "; then " + operand.help : operand.help);
    added->required(operand.fills != Operand::kOptionalPath);
    if (is_two || operand.fills == Operand::kSets) added->expected(1, -1)->allow_extra_args();
  }

  // A list of operands takes all that there are, so a path after it is split off here.
  void take_operand(const std::string& command, const Operand& operand,
                    std::vector<std::string> words) {
    if (operand.fills == Operand::kPath || operand.fills == Operand::kOptionalPath) {
      arguments_.path = words[0];
      return;
    }
    arguments_.sets = std::move(words);
    if (operand.fills == Operand::kSet || operand.fills == Operand::kSets) return;
    std::vector<std::string>& sets = arguments_.sets;
    // A view's directory has its steps in its path.
    if (operand.fills == Operand::kSetsAndSteps && sets.size() == 1 && names_view(sets[0])) return;
    if (sets.size() < 2) {
      refuse("{0} needs SET and then {1}, {2}; see `shardfs {0} --help`", command, operand.name,
             operand.help);
    }
    arguments_.path = sets.back();
    sets.pop_back();
  }

  void choose(const CLI::App& app, const Command& command) {
    if (arguments_.as_bytes == "") refuse("--as-bytes names no column");
    if (app.remaining_size() > 0) {
      refuse("{} is one operand too many; see `shardfs {} --help`",
             quote(operands_.at(std::stoul(app.remaining()[0]))), command.name);
    }
    const bool ends_empty =
        command.operands[0].fills == Operand::kSetsAndSteps && arguments_.path.empty();
    if (std::ranges::count(operands_, "") > (ends_empty ? 1 : 0)) refuse("a path is empty");
    require_loggable(arguments_.message);
    if (command.validate != nullptr) command.validate(arguments_);
    parse_settings(arguments_.settings);
    chosen_ = command;
  }

  CLI::App app_{"Sharded datasets as directories of files.", "shardfs"};
  Arguments arguments_;
  std::vector<std::string> operands_;
  std::optional<Command> chosen_;
};

// A daemon has a descriptor for every staged file that any program holds open.
void allow_all_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

ExitCode run(int argc, char** argv) {
  hide_hub_token(default_context());
  add_ingest_formats(default_context());
  CommandLine line;
  if (const auto code = line.parse(argc, argv)) return *code;
  // `ps` shows these bytes to everyone, and the parser has its own copies by now.
  for (char* word : std::span(argv, argc)) blot_out_secrets({word, std::string_view(word).size()});
  allow_all_descriptors();
  std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, no one can learn how fusermount3 ended.
  std::signal(SIGXFSZ, SIG_IGN);  // A write then fails, and the commit is rolled back.
  const ExitCode code = line.run();
  if (std::fflush(stdout) != 0) fail_system("standard output", "write");
  return code;
}

}  // namespace
}  // namespace shardfs

int main(int argc, char** argv) {
  try {
    if (argc > 0 && argv[0] == shardfs::Watcher::kProgramName)
      shardfs::Watcher::run(std::span(argv, argc).subspan(1));
    return shardfs::run(argc, argv);
  } catch (const std::bad_alloc&) {
    shardfs::log_line("out of memory");
  } catch (const std::exception& error) {
    shardfs::log_line(error.what());
  }
  return shardfs::kFailed;
}
