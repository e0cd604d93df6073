#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/stored/pages.h"
#include "shardfs/schema.h"

namespace shardfs {

struct GroupStart {
  uint64_t id;
  uint64_t offset;
};

struct Page {
  bool is_raw = false;
  uint64_t type_id = 0;  // A blob page's row group, or a raw page's number among raw pages.
  uint64_t used = 0;
  uint64_t first_row = 0;
  uint64_t end_row = 0;
  std::vector<GroupStart> groups = {};
};

struct Header {
  bool packs_integers = true;  // Version 3.0 does, version 2.0 does not.
  uint64_t header_size = 0;
  uint64_t page_size = 0;
  Schema schema;
  std::vector<std::string> shapeless_arrays;  // Stored with the shape [], and read as [1].
  // MindSpore's append lists every scalar if there was no field, and only then fails on a name.
  // Such fields are not in `schema`.
  bool lists_unusable_fields = false;
  std::vector<std::string> shard_names;  // Base names only.
  bool lists_directories = false;        // The stored names have more, which MindSpore cannot open.
  uint64_t shard_id = 0;
  std::vector<Page> pages;
  std::string statistics = "null";  // JSON text, passed through.
  int64_t compression_size = 0;

  std::string_view version() const { return packs_integers ? "3.0" : "2.0"; }
  uint64_t page_start(uint64_t page) const { return header_size + page * page_size; }
  uint64_t used_end(uint64_t page) const { return page_start(page) + pages[page].used; }
  // Where the last used byte of a page ends; 0 with no pages.
  uint64_t data_end() const;
};

// A run of records in one page. Offsets are relative to the page.
struct PageRange {
  uint64_t page = 0;
  uint64_t begin = 0;
  uint64_t end = 0;

  // Whether `record` lies in this run, and has room for its length.
  bool holds_record(const PageRange& record) const {
    return record.page == page && record.begin >= begin && record.end <= end &&
           record.begin < record.end && record.end - record.begin >= kLengthSize;
  }
  bool operator==(const PageRange&) const = default;
};

struct RowGroup {
  uint64_t id;
  uint64_t first_row;
  uint64_t end_row;
  PageRange raw;
  PageRange blob;
};

// Throws on anything that would make an offset or a count unsafe to use.
Header parse_header(std::string_view json);
std::string header_json(const Header& header);
// The groups that hold rows, in order. Throws unless they cover the rows from 0 without a gap.
std::vector<RowGroup> row_groups(const Header& header);
uint64_t row_count(const Header& header);
// `name` alone, or with the shard's number padded to the width of the last one.
std::string shard_name(std::string_view name, uint64_t shard, uint64_t shard_count);
// Whether the header lists x9 and then x10, as Dataset.save names shards. FileWriter pads.
bool has_unpadded_names(const Header& header);
// Strips POSIX and Windows directories.
std::string stored_base_name(std::string_view address);

// Notes are texts that a header keeps among its statistics, where copies, repairs and MindSpore
// leave them.

// A random token, which each edit gives the shards that it rewrites.
constexpr std::string_view kEditNote = "shardfs edit";
// The message of the commit that made the set.
constexpr std::string_view kMessageNote = "shardfs message";
// The settings that the set was made with.
constexpr std::string_view kSettingsNote = "shardfs settings";

// Empty if there is none.
std::string header_note(const Header& header, std::string_view title);
// An empty text removes it.
void set_header_note(Header& header, std::string_view title, std::string_view text);

bool was_edited(const Header& header);
// A hash of the header's columns, pages and edit note. A copy, a new name and a repair keep it.
std::string outline_of(const Header& header);

// MindSpore may put a trailer after the pages. This many of a file's last bytes tell it.
constexpr size_t kTrailerProbe = 8;

// Whether the `spare` bytes after a shard's data are a digest, its length and "HASH".
bool has_hash_trailer(std::string_view tail, size_t spare);
// MindSpore goes by the last word alone, so a plain file must not end like this.
bool resembles_trailer(std::string_view tail);

// The history, the census and a patch end their records in a checksum. Taking it off throws on
// damage.
std::string with_checksum(std::string bytes);
std::string_view without_checksum(std::string_view bytes);

}  // namespace shardfs
