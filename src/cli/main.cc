#include <sys/resource.h>

#include <CLI/CLI.hpp>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <map>

#include "base/context/context.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/scope_exit.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/help.h"
#include "cli/progress_line.h"
#include "formats/stored/stored_set.h"
#include "fuse/adapter/watcher.h"
#include "ingest/ingest_formats.h"
#include "io/location.h"
#include "io/remote/http/web_url.h"
#include "io/remote/hub/hub_client.h"

namespace shardfs {
namespace {

std::vector<CommandGroup> command_groups() {
  std::vector<Command> mounting = staging_commands();
  mounting.insert(mounting.begin(), mount_command());
  return {{"Commands for mounts", std::move(mounting)},
          {"Commands that inspect or repair a set", reading_commands()},
          {"Commands that write a new set", writing_commands()},
          {"Commands that change a set, and keep its history", editing_commands()}};
}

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
    return app.add_flag(option.names, value);
  } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
    return app.add_option(option.names, value)->allow_extra_args(false);
  } else {
    const auto keep = [&value](const std::string& text) { value = text; };
    return app.add_option_function<std::string>(option.names, keep);
  }
}

void add_setting(CLI::App& app, const Setting& setting, SettingTexts& texts) {
  const std::string name = flag_of(setting);
  const auto keep = [setting, &texts](const std::vector<std::string>& values) {
    for (const std::string& value : values) take_setting(setting, value, default_context(), texts);
  };
  if (setting.about.argument.empty()) {
    app.add_flag_callback(name, [keep] { keep({""}); });
    return;
  }
  auto* added = app.add_option_function<std::vector<std::string>>(name, keep);
  added->type_name(std::string(setting.about.argument))->allow_extra_args(false)->expected(1);
  if (setting.about.repeats) added->take_all();
}

class CommandLine {
 public:
  CommandLine() {
    app_.formatter_fn([this](const CLI::App* app, const std::string&, CLI::AppFormatMode) {
      return app == &app_ ? program_help(groups_) : command_help(*commands_.at(app));
    });
    app_.set_version_flag("--version", "shardfs " SHARDFS_VERSION);
    app_.require_subcommand(1);
    for (const CommandGroup& group : groups_) {
      for (const Command& command : group.commands) add_command(command);
    }
  }

  // Returns the exit code if there is nothing to run.
  std::optional<ExitCode> parse(int argc, char** argv) {
    if (argc == 1) {
      fmt::print(stderr, "{}", program_help(groups_));
      return kWrongUsage;
    }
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
    const auto work = [this] {
      show_progress("opening");
      const ScopeExit hide(hide_progress);
      return chosen_->run(arguments_);
    };
    const bool writes = chosen_->writes && !arguments_.dry_run;
    return writes ? run_interruptibly("its unfinished work has been removed", work) : work();
  }

 private:
  void add_command(const Command& command) {
    CLI::App& app = *app_.add_subcommand(command.name)->allow_extras();
    commands_[&app] = &command;
    if (command.alias != nullptr) app.alias(command.alias);
    if (!command.mounts) app.add_flag(kJsonOption.names, arguments_.json);
    for (const Operand& operand : command.operands) add_operand(app, operand);
    for (const CommandOption& option : command.options) {
      const auto add = [&](auto target) { return add_option(app, option, arguments_.*target); };
      CLI::Option* added = std::visit(add, option.target)->type_name(option.argument);
      if (option.excludes != nullptr) added->excludes(option.excludes);
    }
    for (const Setting* setting : flag_settings(command))
      add_setting(app, *setting, arguments_.settings);
    app.callback([this, &app, &command] { choose(app, command); });
  }

  void add_operand(CLI::App& app, const Operand& operand) {
    const auto take = [this, &app, operand](std::vector<std::string> words) {
      for (std::string& word : words) word = operands_.at(std::stoul(word));
      take_operand(app.get_name(), operand, std::move(words));
      return true;
    };
    // CLI11 names it when it is missing, and allows no space in that name.
    const std::string name =
        operand.follows_sets() ? "SET" : operand.name.substr(0, operand.name.find(' '));
    CLI::Option* added = app.add_option(name, CLI::callback_t(take));
    added->required(operand.fills != Operand::kOptionalPath);
    if (operand.follows_sets() || operand.fills == Operand::kSets)
      added->expected(1, -1)->allow_extra_args();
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
    if (operand.fills == Operand::kSetsAndSteps && sets.size() == 1) return;
    if (sets.size() < 2) {
      refuse("{0} needs SET and then {1}, {2}; see `shardfs {0} --help`", command, operand.name,
             lower_case(operand.help.substr(0, 1)) + operand.help.substr(1));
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
    const bool ends_empty = command.operands[0].fills == Operand::kSetsAndSteps &&
                            operands_.size() > 1 && arguments_.path.empty();
    if (std::ranges::count(operands_, "") > (ends_empty ? 1 : 0)) refuse("a path is empty");
    require_loggable(arguments_.message);
    if (command.validate != nullptr) command.validate(arguments_);
    parse_settings(arguments_.settings);
    chosen_ = &command;
  }

  const std::vector<CommandGroup> groups_ = command_groups();
  std::map<const CLI::App*, const Command*> commands_;
  CLI::App app_{"", "shardfs"};
  Arguments arguments_;
  std::vector<std::string> operands_;
  const Command* chosen_ = nullptr;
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
