#include "formats/webdataset/tar_walk.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"
#include "formats/common/foreign_schema.h"
#include "formats/webdataset/tar_header.h"

namespace shardfs {
namespace {

constexpr uint64_t kTarRecord = 20 * kTarBlock;  // Most writers pad to a multiple of this.

bool starts_with_zero_block(std::string_view bytes) {
  static constexpr std::array<char, kTarBlock> kZeros{};
  return std::string_view(kZeros.data(), kTarBlock).starts_with(bytes.substr(0, kTarBlock));
}

MemberKind kind_of_entry(archive_entry* entry) {
  using enum MemberKind;
  if (archive_entry_hardlink(entry) != nullptr) return kHardLink;
  const mode_t type = archive_entry_filetype(entry);
  return S_ISREG(type) ? kFile : S_ISLNK(type) ? kSymlink : S_ISDIR(type) ? kFolder : kSpecial;
}

std::string_view attribute_of(archive_entry* entry, std::string_view wanted) {
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  archive_entry_xattr_reset(entry);
  while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
    if (name == wanted) return {static_cast<const char*>(value), size};
  }
  return "";
}

}  // namespace

std::string schema_attribute() { return fmt::format("user.{}", kRecordedSchemaKey); }

bool starts_tar(std::string_view start) {
  constexpr size_t kMagic = 257;
  if (start.size() > kMagic && start.substr(kMagic).starts_with("ustar")) return true;
  // The oldest form has only a checksum, and a tar with no member only zeros.
  ArchiveReader reader;
  archive_read_support_format_tar(reader.get());
  return reader.open([&] { return std::exchange(start, ""); });
}

const TarMember* TarWalk::next() {
  member_.follows_end_mark = false;
  archive_entry* entry = nullptr;
  while (true) {
    if (!reader_) start_archive();
    archive* const tar = reader_->get();
    const int64_t result = reader_->checked(archive_read_next_header(tar, &entry));
    // A name that is not in the locale's encoding is given as it is stored.
    if (result == ARCHIVE_OK || (result == ARCHIVE_WARN && archive_errno(tar) == EILSEQ)) break;
    if (result != ARCHIVE_EOF || position() < header_ + kTarBlock) fail_at_header();
    if (!pass_end_mark()) return nullptr;
    member_.follows_end_mark = true;
  }
  describe_member(entry);
  cut_name_ = member_.name;
  if (!stream_.reaches(member_.place.end()) ||
      reader_->checked(archive_read_data_skip(reader_->get())) != ARCHIVE_OK) {
    damaged("cut short: it ends within {}", quote(member_.name));
  }
  header_ = position();
  if (header_ < member_.place.end()) damaged("the header of {} is damaged", quote(member_.name));
  cut_name_.clear();
  return &member_;
}

void TarWalk::start_archive() {
  reader_ = std::make_unique<ArchiveReader>();
  archive_read_support_format_tar(reader_->get());
  handed_ = header_ = start_;
  const auto read = [this] {
    const std::string_view bytes = window_.at_least(stream_, {handed_, 1});
    handed_ += bytes.size();
    has_met_end_ = bytes.empty();
    return bytes;
  };
  const auto skip = [this](uint64_t length) {
    const bool is_there = stream_.reaches(handed_ + length);
    if (is_there) handed_ += length;
    return is_there;
  };
  if (!reader_->open(read, skip)) fail_at_header();
}

uint64_t TarWalk::position() const { return start_ + archive_filter_bytes(reader_->get(), 0); }

void TarWalk::describe_member(archive_entry* entry) {
  const auto text = [](const char* given) { return given != nullptr ? given : ""; };
  member_.name = text(archive_entry_pathname(entry));
  member_.kind = kind_of_entry(entry);
  member_.target = text(member_.kind == MemberKind::kHardLink ? archive_entry_hardlink(entry)
                                                              : archive_entry_symlink(entry));
  member_.recorded_schema = attribute_of(entry, schema_attribute());
  member_.note = attribute_of(entry, kNoteAttribute);
  member_.size = member_.kind == MemberKind::kFile ? archive_entry_size(entry) : 0;
  member_.place = {position(), member_.size};
  member_.data_runs.clear();
  if (member_.size == 0 || archive_entry_sparse_reset(entry) == 0) return;
  member_.place.size = 0;
  la_int64_t offset = 0;
  la_int64_t length = 0;
  while (archive_entry_sparse_next(entry, &offset, &length) == ARCHIVE_OK) {
    append_little(member_.data_runs, offset);
    append_little(member_.data_runs, length);
    member_.place.size += length;
  }
}

// Reads to the very end, where a compressed file has its checksum. True if more than zeros follow.
// A lost extent or an unfinished download is zeros too, so they must be as many as a writer leaves.
bool TarWalk::pass_end_mark() {
  reader_.reset();
  uint64_t end = header_;
  std::string_view block;
  while (!(block = window_.at_least(stream_, {end, kTarBlock})).empty() &&
         starts_with_zero_block(block))
    end += kTarBlock;
  const uint64_t zeros = end - header_;
  const bool has_more = !block.empty();
  if (has_more && zeros < kTarEndSize) fail_at_header();
  const bool fills_record = zeros < kTarEndSize + kTarRecord && (end - start_) % kTarRecord == 0;
  // `tar --concatenate` pads a tar that was padded before.
  if (has_more ? zeros != kTarEndSize && !fills_record : zeros >= kTarEndSize + 2 * kTarRecord) {
    suspect_last_member();
    damaged("it has {} zeros at byte {}, unlike a tar's end mark, so members are missing there",
            zeros, header_);
  }
  start_ = end;
  return has_more;
}

// Zeros that cover a header may have started in the member before it.
void TarWalk::suspect_last_member() {
  if (member_.place.size > 0 && header_ >= member_.place.offset + kTarBlock &&
      header_ < member_.place.end() + kTarBlock &&
      starts_with_zero_block(window_.at_least(stream_, {header_ - kTarBlock, kTarBlock}))) {
    cut_name_ = member_.name;
  }
}

void TarWalk::fail_at_header() {
  if (has_met_end_) damaged("cut short: it has no end mark after byte {}", header_);
  suspect_last_member();
  damaged("there is no sound tar header at byte {}", header_);
}

std::string_view read_member(const ShardStream& stream, StreamWindow& window, StreamRange place,
                             std::string_view data_runs, StreamRange part, std::string& scratch) {
  if (data_runs.empty()) return window.read(stream, {place.offset + part.offset, part.size});
  // Holes take no room in the tar, so a tiny one could ask for any amount of memory.
  constexpr uint64_t kMostAtOnce = 512 << 20;
  if (part.size > kMostAtOnce + place.size)
    fail(EFBIG, "a sparse member has over {} of holes to read at once", size_text(kMostAtOnce));
  scratch.assign(part.size, '\0');
  uint64_t stored = place.offset;
  for (ByteReader runs(data_runs); runs.remaining() > 0;) {
    const StreamRange run = {runs.little<uint64_t>(), runs.little<uint64_t>()};
    const uint64_t begin = std::max(run.offset, part.offset);
    const uint64_t end = std::min(run.end(), part.end());
    if (begin < end) {
      window.read(stream, {stored + (begin - run.offset), end - begin})
          .copy(&scratch[begin - part.offset], end - begin);
    }
    stored += run.size;
  }
  return scratch;
}

}  // namespace shardfs
