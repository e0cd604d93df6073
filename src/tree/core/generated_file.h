#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tree/core/node.h"

namespace shardfs {

// A short file, kept whole.
FilePtr text_file(std::string text);
// The bytes of these files, one after another.
FilePtr joined_file(std::vector<FilePtr> parts);

// Appends the text, if any, for the member at a position of the view: the same text every time.
using LineRenderer = std::function<void(std::string& out, uint64_t position, Member member)>;
// Called for each read and each thread, with a cursor that outlives the renderer. This is the place
// to get large things from the cache; the factory itself must not hold any.
using RendererFactory = std::function<LineRenderer(const Scope&, Cursor&)>;

// What may be known of a file's rows beforehand.
struct RowTraits {
  // The renderer reads these of each member. A table then reads them in batches, for which it lets
  // Cursor::scalars() leave out the others.
  std::vector<size_t> columns = {};
  uint64_t size = 0;  // Of every row, if all have one. Then none is rendered for the file's size.
};

// `header`, then some text for each of the view's members. It is never whole in memory: all rows
// are rendered once, in parallel, for the size, and a read renders those that it covers again.
// `key` tells the file from the view's others.
FilePtr rendered_file(const Scope& scope, std::string_view key, std::string header,
                      RendererFactory factory, RowTraits traits = {});
// The same file, which names the view's files of that column. The prefetcher then expects a program
// that has read it to read those.
FilePtr naming_files(FilePtr list, const Scope& scope, size_t column);
// The paths of a column's files, a line each.
FilePtr path_list(const Scope& scope, uint32_t column);

// Whether rendered files with this many fields for each member, and about `text_bytes` besides,
// take too long to measure for a listing. `ls -l` looks up every name that it lists, and a lookup
// must give the exact size. The answer rests on sizes alone, so it is the same whoever asks, and
// when.
bool is_too_costly_to_list(const Scope& scope, uint64_t fields, uint64_t text_bytes = 0);

}  // namespace shardfs
