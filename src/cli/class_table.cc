#include "cli/class_table.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/text.h"
#include "cli/output.h"

namespace shardfs {
namespace {

constexpr size_t kMostClassesShown = 20;
constexpr size_t kLongestClassBar = 60;
constexpr size_t kWidestClassName = 30;

bool is_terminal_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
    if (value == nullptr || *value == 0) continue;
    const std::string locale = lower_case(value);
    return locale.find("utf-8") != std::string::npos || locale.find("utf8") != std::string::npos;
  }
  return false;
}

// No class is too small to show.
std::string class_bar(uint64_t samples, uint64_t most, size_t cells) {
  constexpr std::array kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  if (cells == 0) return "";
  const uint64_t eighths = std::max<uint64_t>(1, samples * cells * 8 / most);
  std::string bar;
  if (!is_terminal_utf8()) return bar.append(std::max<uint64_t>(1, eighths / 8), '#');
  for (uint64_t cell = 0; cell < eighths / 8; ++cell) bar += "█";
  return bar + kEighths.at(eighths % 8);
}

struct ClassLine {
  std::string label;
  std::string name;
  uint64_t samples;
};

void print_with_bars(const std::vector<ClassLine>& lines, uint64_t most) {
  size_t label_width = 0;
  size_t name_width = 0;
  for (const ClassLine& line : lines) {
    label_width = std::clamp(line.label.size(), label_width, kWidestClassName);
    name_width = std::clamp(line.name.size(), name_width, kWidestClassName);
  }
  const size_t count_width = std::to_string(most).size();
  const size_t taken = label_width + name_width + count_width + 6;
  const size_t cells =
      std::min(kLongestClassBar, std::max(terminal_width(STDOUT_FILENO), taken) - taken);
  for (const ClassLine& line : lines) {
    print_line(fmt::format("  {:>{}} {:<{}} {:>{}} {}", line.label, label_width, line.name,
                           name_width, line.samples, count_width,
                           class_bar(line.samples, most, cells)));
  }
}

}  // namespace

void print_class_table(const Json& classes) {
  if (classes.empty()) return;
  print_line(fmt::format("classes: {}", classes.size()));
  std::vector<ClassLine> lines;
  uint64_t most = 1;
  for (const Json& entry : classes) {
    most = std::max(most, count_member(entry, "samples"));
    if (lines.size() == kMostClassesShown) continue;
    lines.push_back({harmless(json_text(entry["label"])),
                     entry["name"].is_null() ? "" : harmless(text_member(entry, "name")),
                     count_member(entry, "samples")});
  }
  if (::isatty(STDOUT_FILENO) != 0) {
    print_with_bars(lines, most);
  } else {
    for (const auto& [label, name, samples] : lines)
      print_line(fmt::format("  {:>5} {:<20} {}", label, name, count_of(samples, "sample")));
  }
  if (classes.size() > lines.size()) print_line("  and more; --json lists all");
}

}  // namespace shardfs
