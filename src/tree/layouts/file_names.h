#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "query/fields/string_pool.h"
#include "tree/core/snapshot.h"

namespace shardfs {

// The text as one part of a path that no tool takes for hidden, for two lines or for padded. Such
// bytes are written as %XX. It is cut to leave room for an ending, and is never empty.
std::string safe_name(std::string_view text);
// The same without any white space or `|`. Different texts give different words.
std::string safe_word(std::string_view text);
// The text with a space for each control character, and for whatever else Python ends a line at.
std::string as_one_line(std::string_view text);
// Whether it has nothing but white space and control characters.
bool is_blank(std::string_view text);

// The view's string column with the names of this bytes column's files.
std::optional<size_t> name_column_of(const Scope& scope, size_t column);

// A name for the file that each of a view's members has in a bytes column: the last part of its
// stored name, or else the sample's name. No two have the same stem, and of those that would, the
// first in the set keeps it and the others gain ~00000042. The stored extension stays if it suits
// that kind of file.
class NameTable {
 public:
  NameTable(const Scope& scope, size_t column);

  // These three are only for its members.
  std::string_view stem(Member member) const { return stems_[id_of(member)]; }
  std::string_view extension(Member member) const;
  std::string name(Member member) const;
  std::optional<Member> find(std::string_view stem) const;
  uint64_t weight() const;

 private:
  uint32_t id_of(Member member) const;

  std::vector<Member> members_;  // In the set's order, which is that of the next two.
  StringPool stems_;
  std::vector<uint32_t> extension_ids_;
  StringPool extensions_;
};

// The way to a NameTable. Unlike that, it is small enough to keep.
struct FileNames {
  // Hold it no longer than one request.
  std::shared_ptr<const NameTable> table() const;

  Scope among;  // A split, for names that need only differ within it.
  size_t column;
};

}  // namespace shardfs
