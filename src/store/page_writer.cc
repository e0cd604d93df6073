#include "store/page_writer.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"
#include "format/trailer.h"

namespace shardfs {
namespace {

constexpr size_t kWriteSize = 1 << 20;

void start_record(std::string& record) { record.assign(kLengthSize, '\0'); }

void finish_record(std::string& record, uint64_t page_size) {
  require_page_room(record.size(), page_size);
  const uint64_t length = record.size() - kLengthSize;
  std::memcpy(record.data(), &length, kLengthSize);
}

}  // namespace

void require_page_room(uint64_t record_size, uint64_t page_size) {
  if (record_size <= page_size) return;
  fail(EFBIG, "the sample needs {} bytes, and a page holds {}", record_size, page_size);
}

std::string fitted_header_json(const Header& header) {
  std::string json = header_json(header);
  if (json.size() + kLengthSize > header.header_size || header.pages.size() > kMaxPages) {
    fail(ENOSPC,
         "no room in the {} header for {}; a set needs a larger header_size or page_size, which "
         "`shardfs copy` can give it",
         size_text(header.header_size), count_of(header.pages.size(), "page"));
  }
  return json;
}

PageWriter::PageWriter(File file, Header header)
    : file_(std::move(file)), header_(std::move(header)) {
  for (uint64_t id = 0; id < header_.pages.size(); ++id) {
    const Page& page = header_.pages[id];
    (page.is_raw ? raw_ : blob_).page = id;
    if (page.is_raw) {
      ++raw_pages_;
    } else {
      rows_ = std::max(rows_, page.end_row);
      next_group_ = std::max(next_group_, page.type_id + 1);
    }
  }
  // The last group can grow only if its records end both of the last pages.
  const std::vector<RowGroup> groups = row_groups(header_);
  if (groups.empty() || groups.back().blob.page != blob_.page ||
      groups.back().raw.page != raw_.page ||
      header_.pages[raw_.page].groups.back().id != groups.back().id) {
    blob_.page = kNoPage;
  }
}

void PageWriter::prepare(const Row& row) {
  start_record(raw_.record);
  raw_codec_.encode(row, raw_.record);
  finish_record(raw_.record, header_.page_size);
  start_record(blob_.record);
  prepared_saving_ = blob_codec_.encode(row, blob_.record);
  finish_record(blob_.record, header_.page_size);
}

RowPosition PageWriter::write_prepared() {
  if (!fits(blob_) || !fits(raw_)) start_group();
  const RowPosition position{rows_, header_.pages[blob_.page].type_id, append(raw_), append(blob_)};
  header_.pages[blob_.page].end_row = ++rows_;
  // Unsigned, because a stranger's header may hold any number.
  header_.compression_size = static_cast<int64_t>(static_cast<uint64_t>(header_.compression_size) +
                                                  static_cast<uint64_t>(prepared_saving_));
  return position;
}

bool PageWriter::fits(const Lane& lane) const {
  return lane.page != kNoPage &&
         header_.pages[lane.page].used + lane.record.size() <= header_.page_size;
}

// A group is one blob page and a run within one raw page. Raw records are never moved to make
// room, as open readers know where they are.
void PageWriter::start_group() {
  const uint64_t group = next_group_++;
  start_page(blob_, {.type_id = group, .first_row = rows_, .end_row = rows_, .groups = {{0, 0}}});
  if (!fits(raw_)) start_page(raw_, {.is_raw = true, .type_id = raw_pages_++});
  Page& raw = header_.pages[raw_.page];
  raw.groups.push_back({group, raw.used});
}

void PageWriter::start_page(Lane& lane, Page page) {
  write_out(lane, lane.unwritten);
  lane.page = header_.pages.size();
  header_.pages.push_back(std::move(page));
}

PageRange PageWriter::append(Lane& lane) {
  const uint64_t size = lane.record.size();
  const bool is_large = size >= kWriteSize / 16;  // Not worth copying to save a system call.
  if (is_large || lane.unwritten.size() + size > kWriteSize) write_out(lane, lane.unwritten);
  const uint64_t end = header_.pages[lane.page].used += size;
  bytes_added_ += size;
  if (is_large) {
    write_out(lane, lane.record);
  } else {
    lane.unwritten += lane.record;
  }
  return {lane.page, end - size, end};
}

void PageWriter::write_out(const Lane& lane, std::string& bytes) const {
  if (bytes.empty()) return;
  const uint64_t end = header_.page_start(lane.page) + header_.pages[lane.page].used;
  const uint64_t start = end - bytes.size();
  // Should the process die now, the file must not end in what MindSpore takes for a trailer.
  if (resembles_trailer(bytes) && end >= file_.size()) bytes += '\0';
  file_.write(start, bytes);
  // Starts the disk on it, so that the sync at the end finds little left to do.
  if (end / (4 * kWriteSize) != start / (4 * kWriteSize)) {
    ::sync_file_range(file_.descriptor(), 0, static_cast<off_t>(end), SYNC_FILE_RANGE_WRITE);
  }
  bytes.clear();
}

const Header& PageWriter::finish() {
  write_out(blob_, blob_.unwritten);
  write_out(raw_, raw_.unwritten);
  if (uint64_t end = header_.data_end()) {
    // Drops what an interrupted commit left after the last used byte.
    if (resembles_trailer(file_.read(end - kTrailerProbe, kTrailerProbe))) {
      file_.write(end++, std::string(1, '\0'));
    }
    if (file_.size() != end) file_.truncate(end);
  }
  return header_;
}

}  // namespace shardfs
