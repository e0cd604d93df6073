#include "ingest/edits/keyed_table.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <unordered_map>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "ingest/edits/sample_keys.h"
#include "ingest/tables/plan/column_options.h"
#include "ingest/tables/read/table_reader.h"

namespace shardfs {
namespace {

constexpr uint64_t kMaxPipedSize = uint64_t{16} << 30;

bool is_name_key(std::string_view heading) { return equal_ignoring_case(heading, "sample"); }

size_t key_column(const std::vector<std::string>& names, const TableOptions& options) {
  for (const std::string_view key : {"sample", "file_name"}) {
    const auto found = std::ranges::find(names, key, lower_case);
    if (found != names.end() && std::ranges::count(options.ignore, *found) == 0)
      return found - names.begin();
  }
  refuse("no `sample` or `file_name` column among {:.200}", join(names, ", "));
}

}  // namespace

File open_rereadable(const std::string& path) {
  File file = path == "-" ? File(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "standard input")
                          : File::open(path, O_RDONLY);
  if (path != "-" && S_ISREG(file.stat().st_mode)) return file;
  File copy(::memfd_create("shardfs", MFD_CLOEXEC), file.path());
  copy.write(0, file.read_stream(kMaxPipedSize));
  return copy;
}

KeyedTable::KeyedTable(File file, TableOptions options, const Dataset& set)
    : file_(std::move(file)), options_(std::move(options)) {
  options_.header = true;
  const auto reader = TableReader::open(reopen(), options_);
  const std::vector<std::string>& names = reader->names();
  const auto add_headings = [&] {
    while (headings_.size() < names.size()) headings_.push_back({names[headings_.size()]});
  };
  add_headings();
  std::optional<size_t> key;
  if (!names.empty()) key = key_column(names, options_);
  std::vector<std::string> keys;
  for (std::vector<Field> row; reader->next(row);) {
    check_interrupt();
    add_headings();
    if (!key) key = key_column(names, options_);
    if (row[*key].text.empty()) refuse("line {} has no {}", reader->line(), names[*key]);
    for (size_t i = 0; i < row.size(); ++i) {
      if (!row[i].is_absent) headings_[i].guess.observe(row[i]);
    }
    keys.push_back(std::move(row[*key].text));
    lines_.push_back(reader->line());
  }
  notes_ = reader->notes();
  if (!key) return;
  headings_[*key].is_used = false;
  for (const std::string& choice : options_.ignore)
    headings_[chosen_column(names, "ignore", choice)].is_used = false;
  for (const std::string& choice : options_.categorical)
    headings_[chosen_column(names, "categorical", choice)].is_text = true;
  find_samples(set, *key, keys);
}

File KeyedTable::reopen() const {
  return {::fcntl(file_.descriptor(), F_DUPFD_CLOEXEC, 0), file_.path()};
}

void KeyedTable::find_samples(const Dataset& set, size_t key,
                              const std::vector<std::string>& keys) {
  const bool are_names = is_name_key(headings_[key].name);
  const bool has_namesake = are_names && find_ignoring_case(set.schema(), headings_[key].name);
  SampleKeys finder(set, are_names ? SampleKeys::Form::kName : SampleKeys::Form::kFile,
                    {keys.begin(), keys.end()});
  for (size_t row = 0; row < keys.size(); ++row) {
    in_context(fmt::format("line {}", lines_[row]), [&] {
      if (has_namesake && !is_sample_name(keys[row])) {
        refuse(
            "{} may be a value of the set's own column `sample`; write a sample's name with all "
            "its 8 digits, or give a table without that column",
            quote(keys[row]));
      }
      samples_.push_back(finder.find(keys[row]));
    });
  }
}

void KeyedTable::require_distinct(const Dataset& set) const {
  std::unordered_map<uint32_t, uint64_t> first_lines;
  for (size_t row = 0; row < samples_.size(); ++row) {
    const auto [first, is_new] = first_lines.emplace(samples_[row], lines_[row]);
    if (is_new) continue;
    refuse("line {}: sample {} is named a second time, after line {}", lines_[row],
           sample_name(set, samples_[row]), first->second);
  }
}

void KeyedTable::read(const RowSink& sink) const {
  const auto reader = TableReader::open(reopen(), options_);
  size_t row = 0;
  bool is_as_before = true;
  for (std::vector<Field> fields; reader->next(fields); ++row) {
    check_interrupt();
    is_as_before =
        row < lines_.size() && reader->line() == lines_[row] && fields.size() <= headings_.size();
    if (!is_as_before) break;
    in_context(fmt::format("line {}", reader->line()), [&] { sink(samples_[row], fields); });
  }
  if (!is_as_before || row != lines_.size()) refuse("it changed while it was read");
}

}  // namespace shardfs
