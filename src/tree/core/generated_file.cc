#include "tree/core/generated_file.h"

#include <array>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/parallel.h"

namespace shardfs {
namespace {

// A read renders this much in vain, at most.
constexpr uint64_t kCheckpointGap = 4 << 10;
// The kernel asks for little at a time, so a reader gets a second core only within a request.
constexpr uint64_t kWorthTwoThreads = 64 << 10;

struct Checkpoint {
  uint64_t position = 0;
  uint64_t offset = 0;
};

struct RowOffsets {
  std::vector<Checkpoint> checkpoints;  // The last is the end of the rows.

  uint64_t size() const { return checkpoints.back().offset; }
  uint64_t weight() const { return checkpoints.capacity() * sizeof(Checkpoint); }
};

// The set's own is faster, where no computed field can be asked for.
std::unique_ptr<Cursor> cursor_for(const Scope& scope) {
  const ViewSettings& settings = scope.view->settings();
  bool is_stored = settings.computed.empty();
  for (const auto& role : {settings.roles.label, settings.roles.weight, settings.roles.init}) {
    if (role && scope.catalog().is_computed(*role)) is_stored = false;
  }
  return is_stored ? scope.set().cursor() : scope.catalog().cursor();
}

// Checkpoints after `first`, with offsets from there.
RowOffsets measure_rows(const Scope& scope, const RendererFactory& factory,
                        const Selection& members, uint64_t first, uint64_t end) {
  const auto cursor = cursor_for(scope);
  const LineRenderer write = factory(scope, *cursor);
  RowOffsets layout;
  uint64_t offset = 0;
  std::string text;
  for (uint64_t position = first; position < end; ++position) {
    write(text, position, members.at(position));
    if (text.size() < kCheckpointGap && position + 1 < end) continue;
    check_interrupt();
    layout.checkpoints.push_back({position + 1, offset += text.size()});
    text.clear();
  }
  return layout;
}

RowOffsets measure(const Scope& scope, const RendererFactory& factory) {
  const auto members = scope.view->selection();
  const uint64_t rows = members->size();
  const uint64_t rows_per_task = std::max<uint64_t>(256, rows / (core_count() * 8));
  std::vector<RowOffsets> parts((rows + rows_per_task - 1) / rows_per_task);
  parallel_for(parts.size(), core_count(), [&](size_t task) {
    const uint64_t first = task * rows_per_task;
    parts[task] =
        measure_rows(scope, factory, *members, first, std::min(first + rows_per_task, rows));
  });
  RowOffsets whole{{Checkpoint{}}};
  for (const RowOffsets& part : parts) {
    const uint64_t start = whole.size();
    for (const auto& [position, offset] : part.checkpoints) {
      whole.checkpoints.push_back({position, start + offset});
    }
  }
  return whole;
}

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

class RenderedFile : public GeneratedFile {
 public:
  RenderedFile(Scope scope, std::string_view key, std::string header, RendererFactory factory)
      : scope_(std::move(scope)),
        key_("layout " + std::string(key)),
        header_(std::move(header)),
        factory_(std::move(factory)),
        rows_size_(layout()->size()) {}

  uint64_t size() const override { return header_.size() + rows_size_; }

  std::string read(uint64_t offset, uint64_t length) const override {
    if (offset >= size()) return "";
    length = std::min(length, size() - offset);
    if (offset >= header_.size()) return read_rows(offset - header_.size(), length);
    const std::string start = header_.read(offset, length);
    return start + read_rows(0, length - start.size());
  }

 protected:
  const Scope& scope() const { return scope_; }

 private:
  std::shared_ptr<const RowOffsets> layout() const {
    return scope_.view->cached<RowOffsets>(key_, [&] { return measure(scope_, factory_); });
  }

  Checkpoint checkpoint_before(uint64_t offset) const {
    const auto known = layout();
    return *std::prev(
        std::ranges::upper_bound(known->checkpoints, offset, {}, &Checkpoint::offset));
  }

  std::string read_rows(uint64_t offset, uint64_t length) const {
    if (length < kWorthTwoThreads || core_count() < 2) return render(offset, length);
    const uint64_t half = length / 2;
    std::array<std::string, 2> halves;
    parallel_for(2, 2, [&](size_t nth) {
      halves[nth] = nth == 0 ? render(offset, half) : render(offset + half, length - half);
    });
    return std::move(halves[0] += halves[1]);
  }

  std::string render(uint64_t offset, uint64_t length) const {
    const Checkpoint start = checkpoint_before(offset);
    const auto members = scope_.view->selection();
    const auto cursor = cursor_for(scope_);
    const LineRenderer write = factory_(scope_, *cursor);
    const uint64_t skipped = offset - start.offset;
    std::string text;
    text.reserve(skipped + length + kCheckpointGap);
    for (uint64_t position = start.position; text.size() < skipped + length; ++position) {
      if (position >= members->size()) damaged("{}: rows have changed", scope_.set().path());
      write(text, position, members->at(position));
    }
    text.erase(0, skipped).resize(length);
    return text;
  }

  Scope scope_;
  std::string key_;
  WholeFile header_;
  RendererFactory factory_;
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

class PathList final : public RenderedFile {
 public:
  PathList(const Scope& in, uint32_t column)
      : RenderedFile(in, fmt::format("paths {}", column), "", path_renderer(column)),
        column_(column) {}

  std::vector<CellName> named_files(uint64_t most) const override {
    const auto [source, there] = scope().catalog().source_of(column_);
    if (!source->path().empty()) return {};
    const auto members = scope().view->selection();
    const auto cursor = scope().set().cursor();
    std::vector<CellName> cells;
    for (uint64_t at = 0; at < members->size() && cells.size() < most; ++at) {
      const uint32_t sample = members->at(at).sample;
      if (cursor->has(sample, column_))
        cells.push_back({scope().set().name_of(sample), static_cast<uint32_t>(there)});
    }
    return cells;
  }

 private:
  uint32_t column_;
};

}  // namespace

FilePtr text_file(std::string text) { return std::make_shared<WholeFile>(std::move(text)); }

bool is_too_costly_to_list(const Scope& scope, uint64_t fields, uint64_t text_bytes) {
  // Each of these takes about a second.
  constexpr uint64_t kMostFields = 4'000'000;
  constexpr uint64_t kMostText = 256 << 20;
  constexpr uint64_t kMostRemoteText = 16 << 20;
  return scope.view->selection()->size() > kMostFields / std::max<uint64_t>(fields, 1) ||
         text_bytes > (scope.set().is_remote() ? kMostRemoteText : kMostText);
}

FilePtr rendered_file(const Scope& scope, std::string_view key, std::string header,
                      RendererFactory factory) {
  return std::make_shared<RenderedFile>(scope, key, std::move(header), std::move(factory));
}

FilePtr path_list(const Scope& scope, uint32_t column) {
  return std::make_shared<PathList>(scope, column);
}

}  // namespace shardfs
