#include "tree/core/generated_file.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "base/context/context.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "tree/core/batched_members.h"

namespace shardfs {
namespace {

// A read renders this much in vain, at most.
constexpr uint64_t kCheckpointGap = 4 << 10;
// The kernel asks for little at a time, so a reader gets a second core only within a request.
constexpr uint64_t kWorthTwoThreads = 64 << 10;
// A batch costs too much to be read for each request. Such rows are rendered a block at a time,
// ahead of the reader.
constexpr uint64_t kBlockSize = 2 << 20;
constexpr size_t kFewBlocks = 8;

struct Checkpoint {
  uint64_t position = 0;
  uint64_t offset = 0;
};

struct RowOffsets {
  std::vector<Checkpoint> checkpoints;  // The last is the end of the rows.

  uint64_t size() const { return checkpoints.back().offset; }
  // The last checkpoint at or before the offset.
  size_t stretch_at(uint64_t offset) const {
    return std::ranges::upper_bound(checkpoints, offset, {}, &Checkpoint::offset) -
           checkpoints.begin() - 1;
  }
  uint64_t weight() const { return checkpoints.capacity() * sizeof(Checkpoint); }
};

// What a file that is rendered in blocks keeps from one read to the next.
struct BlockState {
  static constexpr uint64_t kAhead = 2;

  BlockState(const Scope& scope, const RowTraits& traits) : members(scope, traits.columns) {}

  BatchedMembers members;
  Spares<std::string> texts;
  Cache blocks{(kAhead + 3) * kBlockSize, kAhead + 2};
  std::atomic<uint64_t> last_read = 0;
};

struct CachedBlocks {
  // A small file is to push no other view's members out of the cache.
  uint64_t weight() const { return std::min(12 * kBlockSize, cells << 10); }

  std::shared_ptr<BlockState> state;
  uint64_t cells = 0;
};

class JoinedFile final : public GeneratedFile {
 public:
  explicit JoinedFile(std::vector<FilePtr> parts) : parts_(std::move(parts)) {
    for (const FilePtr& part : parts_) starts_.add(part->size());
  }

  uint64_t size() const override { return starts_.total(); }

  std::string read(uint64_t offset, uint64_t length) const override {
    std::string bytes;
    for (size_t nth = 0; nth < parts_.size() && bytes.size() < length; ++nth) {
      const uint64_t at = offset + bytes.size();
      if (at < starts_[nth + 1])
        bytes += parts_[nth]->read(at - starts_[nth], length - bytes.size());
    }
    return bytes;
  }

 private:
  std::vector<FilePtr> parts_;
  PartStarts starts_;
};

class WholeFile final : public GeneratedFile {
 public:
  explicit WholeFile(std::string text) : text_(std::move(text)) {}

  uint64_t size() const override { return text_.size(); }
  std::string read(uint64_t offset, uint64_t length) const override {
    return offset < size() ? text_.substr(offset, length) : "";
  }

 private:
  std::string text_;
};

class RenderedFile final : public GeneratedFile, public std::enable_shared_from_this<RenderedFile> {
 public:
  RenderedFile(Scope scope, std::string_view key, std::string header, RendererFactory factory,
               RowTraits traits)
      : scope_(std::move(scope)),
        key_(key),
        header_(std::move(header)),
        factory_(std::move(factory)),
        traits_(std::move(traits)),
        has_blocks_(traits_.size > 0 ||
                    (!traits_.columns.empty() && BatchedMembers::is_of_use(scope_.set()))),
        rows_size_(layout()->size()) {}

  uint64_t size() const override { return header_.size() + rows_size_; }

  std::string read(uint64_t offset, uint64_t length) const override {
    if (offset >= size()) return "";
    length = std::min(length, size() - offset);
    if (offset >= header_.size()) return read_rows(offset - header_.size(), length);
    const std::string start = header_.read(offset, length);
    return start + read_rows(0, length - start.size());
  }

 private:
  std::shared_ptr<const RowOffsets> layout() const {
    return scope_.view->cached<RowOffsets>(
        "layout " + key_, [&] { return traits_.size > 0 ? even_layout() : measure(); });
  }

  std::shared_ptr<BlockState> state() const {
    if (!has_blocks_) return std::make_shared<BlockState>(scope_, RowTraits());
    const auto start = [&] {
      return CachedBlocks{std::make_shared<BlockState>(scope_, traits_),
                          scope_.view->selection()->size() * traits_.columns.size()};
    };
    return scope_.view->cached<CachedBlocks>("blocks " + key_, start)->state;
  }

  RowOffsets even_layout() const {
    const uint64_t rows = scope_.view->selection()->size();
    RowOffsets even;
    for (uint64_t row = 0; row < rows; row += kBlockSize / traits_.size + 1)
      even.checkpoints.push_back({row, row * traits_.size});
    even.checkpoints.push_back({rows, rows * traits_.size});
    return even;
  }

  RowOffsets measure() const {
    const auto own = state();
    const uint64_t rows = scope_.view->selection()->size();
    RowOffsets whole{{Checkpoint{}}};
    for (uint64_t first = 0; first < rows;) {
      const uint64_t end = own->members.stretch_end(first);
      const uint64_t rows_per_task = std::max<uint64_t>(256, (end - first) / (core_count() * 8));
      std::vector<RowOffsets> parts((end - first + rows_per_task - 1) / rows_per_task);
      parallel_for(parts.size(), own->members.thread_count(), [&](size_t task) {
        const uint64_t start = first + task * rows_per_task;
        parts[task] = measure_rows(own->members, start, std::min(start + rows_per_task, end));
      });
      for (const RowOffsets& part : parts) {
        const uint64_t start = whole.size();
        for (const auto& [position, offset] : part.checkpoints)
          whole.checkpoints.push_back({position, start + offset});
      }
      first = end;
    }
    return whole;
  }

  // Checkpoints after `first`, with offsets from there.
  RowOffsets measure_rows(const BatchedMembers& members, uint64_t first, uint64_t end) const {
    const uint64_t gap = has_blocks_ ? kBlockSize : kCheckpointGap;
    RowOffsets part;
    uint64_t offset = 0;
    uint64_t last_offset = 0;
    std::string text;
    members.visit(scope_, first, end, [&](Cursor& cursor) {
      return [&, write = factory_(scope_, cursor)](uint64_t position, Member member) {
        write(text, position, member);
        if (text.size() < kCheckpointGap && position + 1 < end) return;
        check_interrupt();
        offset += text.size();
        text.clear();
        if (offset - last_offset >= gap || position + 1 == end)
          part.checkpoints.push_back({position + 1, last_offset = offset});
      };
    });
    return part;
  }

  // The rows from one checkpoint to a later one.
  void render(const BatchedMembers& members, Checkpoint from, Checkpoint to,
              std::string& text) const {
    text.clear();
    text.reserve(to.offset - from.offset);
    members.visit(scope_, from.position, to.position, [&](Cursor& cursor) {
      return [&, write = factory_(scope_, cursor)](uint64_t position, Member member) {
        write(text, position, member);
      };
    });
    if (text.size() != to.offset - from.offset)
      damaged("{}: rows have changed", scope_.set().path());
  }

  std::string read_rows(uint64_t offset, uint64_t length) const {
    if (length == 0) return "";
    const auto known = layout();
    const size_t first = known->stretch_at(offset);
    const size_t end = known->stretch_at(offset + length - 1) + 1;
    const std::vector<Checkpoint>& marks = known->checkpoints;
    const auto own = state();
    if (has_blocks_) {
      std::string text;
      text.reserve(length);
      for (size_t nth = first; nth < end; ++nth) {
        if (own->last_read.exchange(nth) + 1 == nth) render_ahead(nth, marks.size() - 1);
        text.append(*block(nth), offset + text.size() - marks[nth].offset, length - text.size());
      }
      // What was gathered may be as large as the file, and the kernel has the file now.
      if (offset + length == rows_size_ && marks.size() > kFewBlocks) {
        own->members.release();
        own->blocks.clear();
        own->texts.clear();
      }
      return text;
    }
    const size_t threads = length < kWorthTwoThreads ? 1 : std::min<size_t>(core_count(), 2);
    std::array<std::string, 2> halves;
    parallel_for(threads, threads, [&](size_t nth) {
      render(own->members, marks[first + (end - first) * nth / threads],
             marks[first + (end - first) * (nth + 1) / threads], halves[nth]);
    });
    (halves[0] += halves[1]).erase(0, offset - marks[first].offset).resize(length);
    return std::move(halves[0]);
  }

  std::shared_ptr<const std::string> block(size_t nth) const {
    const auto own = state();
    return own->blocks.get<std::string>(std::to_string(nth), [&] {
      const auto known = layout();
      const auto text = own->texts.borrow();
      render(own->members, known->checkpoints[nth], known->checkpoints[nth + 1], *text);
      return Cache::Item{text, text->size()};
    });
  }

  // Pending edits are safe to read only within a request.
  void render_ahead(size_t nth, size_t blocks) const {
    if (scope_.snapshot->root().overlay || core_count() < 2) return;
    for (size_t next = nth + 1; next <= nth + BlockState::kAhead && next < blocks; ++next) {
      if (state()->blocks.contains(std::to_string(next))) continue;
      scope_.set().context().threads().submit(
          this, [self = shared_from_this(), next] { self->block(next); });
    }
  }

  Scope scope_;
  std::string key_;
  WholeFile header_;
  RendererFactory factory_;
  RowTraits traits_;
  bool has_blocks_;
  uint64_t rows_size_;
};

RendererFactory path_renderer(uint32_t column) {
  return [column](const Scope& own, Cursor& cursor) -> LineRenderer {
    return [&own, &cursor, column](std::string& out, uint64_t, Member member) {
      if (!cursor.has(member.sample, column)) return;
      own.append_path(out, cursor, {member.sample, column});
      out += '\n';
    };
  };
}

class ListOfFiles final : public GeneratedFile {
 public:
  ListOfFiles(FilePtr list, Scope scope, size_t column)
      : list_(std::move(list)), scope_(std::move(scope)), column_(column) {}

  uint64_t size() const override { return list_->size(); }
  std::string read(uint64_t offset, uint64_t length) const override {
    return list_->read(offset, length);
  }

  std::vector<CellName> named_files(uint64_t most) const override {
    const auto [source, there] = scope_.catalog().source_of(column_);
    if (!source->path().empty()) return {};
    const auto members = scope_.view->selection();
    const auto cursor = scope_.set().cursor();
    std::vector<CellName> cells;
    for (uint64_t at = 0; at < members->size() && cells.size() < most; ++at) {
      const uint32_t sample = members->at(at).sample;
      if (cursor->has(sample, column_))
        cells.push_back({scope_.set().name_of(sample), static_cast<uint32_t>(there)});
    }
    return cells;
  }

 private:
  FilePtr list_;
  Scope scope_;
  size_t column_;
};

}  // namespace

FilePtr text_file(std::string text) { return std::make_shared<WholeFile>(std::move(text)); }

FilePtr joined_file(std::vector<FilePtr> parts) {
  return std::make_shared<JoinedFile>(std::move(parts));
}

bool is_too_costly_to_list(const Scope& scope, uint64_t fields, uint64_t text_bytes) {
  // Each of these takes about a second.
  constexpr uint64_t kMostFields = 4'000'000;
  constexpr uint64_t kMostText = 256 << 20;
  constexpr uint64_t kMostRemoteText = 16 << 20;
  return scope.view->selection()->size() > kMostFields / std::max<uint64_t>(fields, 1) ||
         text_bytes > (scope.set().is_remote() ? kMostRemoteText : kMostText);
}

FilePtr rendered_file(const Scope& scope, std::string_view key, std::string header,
                      RendererFactory factory, RowTraits traits) {
  return std::make_shared<RenderedFile>(scope, key, std::move(header), std::move(factory),
                                        std::move(traits));
}

FilePtr naming_files(FilePtr list, const Scope& scope, size_t column) {
  return std::make_shared<ListOfFiles>(std::move(list), scope, column);
}

FilePtr path_list(const Scope& scope, uint32_t column) {
  const std::string key = fmt::format("paths {}", column);
  return naming_files(rendered_file(scope, key, "", path_renderer(column)), scope, column);
}

}  // namespace shardfs
