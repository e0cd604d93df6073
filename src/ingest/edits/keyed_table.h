#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ingest/edits/field_join.h"
#include "ingest/edits/input_table.h"
#include "ingest/edits/sample_keys.h"

namespace shardfs {

// How lists and tables name samples.
struct KeyOptions {
  std::string field = {};    // The set's. Without one, they go by names and file names.
  std::string heading = {};  // The column of a table that holds it.
  bool skips_unknown = false;
  // Finds a field that is no stored column, or throws. Computed fields lie in a later layer.
  std::function<KeyField(const Dataset&, const std::string& name)> find_computed = {};
};

// A list or a table whose rows each name a sample. Errors name the line, and leave the file to the
// caller.
class KeyedTable {
 public:
  struct Heading : InputColumn {
    bool is_text = false;  // By `categorical`.
    bool is_used = true;   // Neither the key nor ignored.
  };
  using RowSink = std::function<void(uint32_t sample, std::span<const InputCell> cells)>;

  // Only a table of new values may give a sample another file name than it has, and no two of its
  // rows may name one sample. A plain list has one column, in which names and files may mix.
  enum class Purpose : uint8_t { kPlainList, kList, kUpdate };

  // Finds each row's sample. It keeps references to `keys` and the guard.
  KeyedTable(std::unique_ptr<InputTable> table, const TableOptions& options, const KeyOptions& keys,
             Purpose use, NameGuard& guard);

  const std::vector<Heading>& headings() const { return headings_; }
  // By row. It is kNoSample for one that is skipped.
  const std::vector<uint32_t>& samples() const { return samples_; }
  uint64_t skipped() const { return skipped_; }
  const std::vector<std::string>& notes() const { return notes_; }
  // Gives the rows that are not skipped, with the cells of the used columns.
  void read(const RowSink& sink) const;
  // Throws the error with the line of that sample's row.
  [[noreturn]] void fail_at(uint32_t sample, const Error& error) const;

 private:
  using KeyVisitor = std::function<void(uint64_t row, const InputCell& key)>;

  std::optional<size_t> find_heading(std::string_view name) const;
  size_t key_heading() const;
  void visit_keys(uint64_t first, uint64_t end, const KeyVisitor& visit) const;
  std::string text_of(const InputCell& cell, size_t heading) const;
  std::optional<ValueView> key_for(const Column& field, const InputCell& key,
                                   std::string& text) const;
  std::string place_of(uint64_t row) const;

  void match_names();
  void match_files(SampleKeys::Form form);
  void match_field(const KeyField& field);
  void join_to(const KeyField& field);
  void require_own_files(Purpose use) const;
  void require_distinct() const;

  std::unique_ptr<InputTable> table_;
  const KeyOptions& keys_;
  NameGuard& guard_;
  const bool is_plain_list_;
  std::vector<Heading> headings_;
  size_t key_ = 0;
  std::vector<uint32_t> samples_;
  uint64_t skipped_ = 0;
  std::vector<std::string> notes_;
};

// The bytes column C, for the heading `C.text`.
std::optional<size_t> column_of_text_field(const Schema& schema, std::string_view heading);

// Reads what `--drop` or `--keep` names: keys with commas, a file with one on each line, or a table
// or a set that names samples. `place` becomes what messages call it.
KeyedTable read_list(const std::string& list, std::string& place, const TableOptions& options,
                     const KeyOptions& keys, NameGuard& guard);

}  // namespace shardfs
