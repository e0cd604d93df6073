#include "base/help_rows.h"

#include <algorithm>
#include <string_view>

#include "base/text.h"

namespace shardfs {

std::string help_text(const std::vector<HelpRow>& rows) {
  constexpr size_t kHelpColumn = 28;
  constexpr size_t kLineWidth = 80;
  std::string text;
  for (const HelpRow& row : rows) {
    std::string line = "  " + row.form + ' ';
    bool has_room = line.size() < kHelpColumn;
    for (const std::string_view word : split(row.help, ' ')) {
      if (!has_room || line.size() + 1 + word.size() > kLineWidth) {
        text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
        line.clear();
      }
      has_room = true;
      line.resize(std::max(line.size() + 1, kHelpColumn), ' ');
      line += word;
    }
    text += line + '\n';
  }
  return text;
}

}  // namespace shardfs
