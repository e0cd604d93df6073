#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/help_rows.h"
#include "daemon/mount_options.h"

// Commands are described as plain values. Only main.cc sees the parser, which is slow to compile.
namespace shardfs {

enum ExitCode : uint8_t { kDone = 0, kFailed = 1, kWrongUsage = 2, kSomeLeftOut = 3 };

// The command line. Each command has the fields that its --help names.
struct Arguments {
  std::vector<std::string> sets;
  std::string path;                       // DIR, SRC, NEW or STEPS: the operand that is not a set.
  std::vector<std::string> option_lists;  // Each -o, as typed.
  MountOptions mount;
  SettingTexts settings;
  std::string staging;
  std::string steps;
  std::string layout;  // What `--to` names if that is no format. It is then not among the settings.
  std::vector<std::string> drop_lists;
  std::vector<std::string> keep_lists;
  std::string update;
  std::optional<std::string> key;
  std::string since;
  std::string blanks;
  std::vector<std::string> drop_steps;
  std::vector<std::string> dropped_columns;
  std::string keep = "1";
  std::optional<std::string> as_bytes;
  std::optional<std::string> new_key_file;
  std::string message;
  bool foreground = false;
  bool lazy = false;
  bool dry_run = false;
  bool append = false;
  bool overwrite = false;
  bool plain = false;
  bool allow_empty = false;
  bool add_columns = false;
  bool skip_unknown = false;
  bool commit = false;
  bool decode = false;
  bool checksums = false;
  bool json = false;
};

// An operand fills `path`, `sets` or both.
struct Operand {
  enum Fills : uint8_t {
    kPath,
    kOptionalPath,
    kSet,
    kSets,
    kSetsAndPath,   // The name and the help are those of the path.
    kSetsAndSteps,  // The same, but the steps may be empty, or left out after one set.
  };

  bool follows_sets() const { return fills == kSetsAndPath || fills == kSetsAndSteps; }

  Fills fills = kSet;
  std::string name = "SET";
  std::string help = "The set, or several that are read as one";
};

// A flag fills a bool, and a repeatable option a list.
struct CommandOption {
  const char* names;
  const char* argument;
  std::variant<bool Arguments::*, std::string Arguments::*, std::optional<std::string> Arguments::*,
               std::vector<std::string> Arguments::*>
      target;
  const char* help;
  const char* excludes = nullptr;  // An option before it.
};

constexpr CommandOption kJsonOption = {"--json", "", &Arguments::json, "Print the result as JSON"};
constexpr CommandOption kDryRunOption = {"--dry-run", "", &Arguments::dry_run,
                                         "Report what would happen, and change nothing"};
constexpr CommandOption kMessageOption = {"-m,--message", "TEXT", &Arguments::message,
                                          "What `shardfs log` is to say of this commit"};
constexpr CommandOption kAsBytesOption = {"--as-bytes", "COL", &Arguments::as_bytes,
                                          "Take this integer array, or A:B, as the bytes of files"};

// A part of a command's help that lists what may stand in an operand or an option.
struct HelpTable {
  const char* heading;
  std::vector<HelpRow> (*rows)();
};

struct Command {
  const char* name;
  const char* alias = nullptr;
  const char* summary;
  std::vector<const char*> examples;
  std::vector<Operand> operands;
  std::vector<CommandOption> options = {};
  std::vector<SettingUsers> settings = {};  // It has a `--key` for each of their settings.
  std::vector<HelpTable> explains = {};
  // It runs once all is parsed. What it refuses counts as wrong usage.
  void (*validate)(Arguments&) = nullptr;
  bool mounts = false;  // It then takes the settings of a mount after -o, and has no --json.
  bool writes = false;  // Ctrl-C then lets it clear up, unless it is a dry run.
  ExitCode (*run)(const Arguments&);
};

Command mount_command();
std::vector<Command> staging_commands();
std::vector<Command> writing_commands();
std::vector<Command> editing_commands();
std::vector<Command> reading_commands();
Command fork_command();
Command info_command();
Command diff_command();

// The formats that a new set may have, for the help of `--to`.
std::vector<HelpRow> written_format_help();

// For work that has something to clean up or to say; elsewhere a signal just ends the process.
// SIGINT, SIGTERM and SIGHUP unwind `work`, and "interrupted; <outcome>" is logged. The process
// then ends by that signal, as it does if `work` was too far on to stop. A repeat of the signal,
// a second or more later, ends it at once.
ExitCode run_interruptibly(std::string_view outcome, const std::function<ExitCode()>& work);

}  // namespace shardfs
