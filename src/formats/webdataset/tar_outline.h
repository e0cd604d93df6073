#pragma once

#include <ctime>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/dataset.h"

namespace shardfs {

struct TarHeader;

// A tar that exists nowhere, with the members that the writer of tars would give these samples. It
// holds their names and scalars, and only the sizes of their files and arrays.
class TarOutline {
 public:
  // A bytes value as it is, and an array as a .npy file.
  struct CellFiles {
    uint64_t (*size)(Cursor&, Cell);
    std::string_view (*part)(Cursor&, Cell, uint64_t offset, uint64_t length, std::string& scratch);
  };
  struct TarRows {
    std::vector<uint32_t> samples;
    std::vector<size_t> columns;
    std::vector<std::string> extensions;  // For each of those, as an OutputPlan has them.
    uint64_t first_position = 0;          // Numbers the samples that have no name for a key.
    time_t modified = 0;
  };

  TarOutline(const Dataset& set, const TarRows& rows, CellFiles files);

  uint64_t size() const;
  // Short only at the end.
  std::string read(Cursor& cursor, uint64_t offset, uint64_t length) const;
  // The values that a read of that range needs, sorted.
  std::vector<Cell> cells_in(uint64_t offset, uint64_t length) const;
  uint64_t weight() const;

 private:
  class MemberRecorder;
  static constexpr uint32_t kNoColumn = UINT32_MAX;

  struct OutlinedMember {
    uint64_t end = 0;  // In the tar, after its padding.
    uint64_t size = 0;
    uint64_t text = 0;  // In `texts_`: its name and then, unless it is a cell, its contents.
    uint64_t name_size = 0;
    size_t note_size = 0;  // Its note lies before `text`.
    Cell cell = {0, kNoColumn};
  };

  void add_rows(const Dataset& set, const TarRows& rows);
  void measure(const Dataset& set);
  TarHeader header_of(size_t member) const;
  size_t member_at(uint64_t offset) const;
  uint64_t start_of(size_t member) const { return member == 0 ? 0 : members_[member - 1].end; }

  CellFiles files_;
  time_t modified_;
  std::string recorded_schema_;
  std::vector<OutlinedMember> members_;
  std::string texts_;
};

}  // namespace shardfs
