#include "formats/webdataset/tar_outline.h"

#include <algorithm>

#include "base/fail.h"
#include "base/interrupt.h"
#include "dataset/batch.h"
#include "dataset/schema.h"
#include "formats/common/foreign_schema.h"
#include "formats/webdataset/members.h"
#include "formats/webdataset/tar_header.h"
#include "formats/webdataset/tar_writer.h"

namespace shardfs {

class TarOutline::MemberRecorder final : public TarMemberSink {
 public:
  // `unread` has, for each column of the tar, its position in the set or kNoColumn.
  MemberRecorder(TarOutline& outline, const std::vector<uint32_t>& unread, const uint32_t& sample)
      : outline_(outline), unread_(unread), sample_(sample) {}

  void add(std::string_view name, std::string_view head, std::string_view rest) override {
    const std::string note = take_note();
    outline_.texts_ += note;
    outline_.members_.push_back(
        {0, head.size() + rest.size(), outline_.texts_.size(), name.size(), note.size()});
    outline_.texts_.append(name).append(head).append(rest);
  }

  bool is_unread(size_t column) const override { return unread_[column] != kNoColumn; }

  void add_unread(std::string_view name, size_t column) override {
    add(name, "", "");
    outline_.members_.back().cell = {sample_, unread_[column]};
  }

  void finish() override {
    if (outline_.members_.empty()) add(kSchemaFolder, "", "");
  }

 private:
  TarOutline& outline_;
  const std::vector<uint32_t>& unread_;
  const uint32_t& sample_;
};

TarOutline::TarOutline(const Dataset& set, const TarRows& rows, CellFiles files)
    : files_(files), modified_(rows.modified) {
  add_rows(set, rows);
  measure(set);
  members_.shrink_to_fit();
  texts_.shrink_to_fit();
}

void TarOutline::add_rows(const Dataset& set, const TarRows& rows) {
  const OutputPlan plan{
      .schema = with_columns(set.schema(), rows.columns),
      .samples = rows.samples.size(),
      .extensions = rows.extensions,
      .sources = sources_of(with_columns(set.schema(), rows.columns), set.provenance().features)};
  recorded_schema_ = recorded_schema_text(plan.schema);
  const RecordedMembers recorded(plan.schema);
  std::vector<uint32_t> unread;
  std::vector<size_t> read;
  for (size_t nth = 0; nth < rows.columns.size(); ++nth) {
    const bool is_unread =
        plan.schema.columns[nth].is_blob() && !recorded.has_telling_contents(nth, 0);
    unread.push_back(is_unread ? rows.columns[nth] : kNoColumn);
    if (!is_unread) read.push_back(rows.columns[nth]);
  }
  uint32_t sample = 0;
  const auto writer =
      make_member_writer(plan, std::make_unique<MemberRecorder>(*this, unread, sample));
  Batch batch;
  batch.read(set, rows.samples, read);
  const auto cursor = set.cursor();
  std::vector<std::optional<ValueView>> cells(unread.size());
  InterruptPoll poll;
  for (size_t row = 0; row < rows.samples.size(); ++row) {
    poll();
    sample = rows.samples[row];
    for (size_t nth = 0, next_read = 0; nth < unread.size(); ++nth) {
      if (unread[nth] == kNoColumn) {
        cells[nth] = batch.value(row, next_read++);
      } else {
        cells[nth] = cursor->has(sample, unread[nth]) ? std::optional<ValueView>("") : std::nullopt;
      }
    }
    try {
      writer->add(rows.first_position + row, cells);
    } catch (const Error& error) {
      reword(error, "{}: sample {}: {}", set.path(), set.name_of(sample), error.what());
    }
  }
  writer->finish();
}

// The sizes are asked for in the set's order, in which a cursor is fastest.
void TarOutline::measure(const Dataset& set) {
  std::vector<OutlinedMember*> unread;
  for (OutlinedMember& member : members_) {
    if (member.cell.column != kNoColumn) unread.push_back(&member);
  }
  std::ranges::sort(unread, {}, &OutlinedMember::cell);
  const auto cursor = set.cursor();
  InterruptPoll poll;
  for (OutlinedMember* member : unread) {
    poll();
    member->size = files_.size(*cursor, member->cell);
  }
  for (size_t nth = 0; nth < members_.size(); ++nth) {
    OutlinedMember& member = members_[nth];
    member.end = start_of(nth) + header_of(nth).length() + member.size + tar_padding(member.size);
  }
}

TarHeader TarOutline::header_of(size_t member) const {
  const OutlinedMember& own = members_[member];
  return {std::string_view(texts_).substr(own.text, own.name_size), own.size, modified_,
          member == 0 ? std::string_view(recorded_schema_) : "",
          std::string_view(texts_).substr(own.text - own.note_size, own.note_size)};
}

size_t TarOutline::member_at(uint64_t offset) const {
  return std::ranges::upper_bound(members_, offset, {}, &OutlinedMember::end) - members_.begin();
}

uint64_t TarOutline::size() const { return members_.back().end + kTarEndSize; }

std::string TarOutline::read(Cursor& cursor, uint64_t offset, uint64_t length) const {
  if (offset >= size()) return "";
  const uint64_t end = offset + std::min(length, size() - offset);
  std::string out;
  out.reserve(end - offset);
  const auto at = [&] { return offset + out.size(); };
  std::string scratch;
  for (size_t nth = member_at(offset); nth < members_.size() && at() < end; ++nth) {
    const OutlinedMember& member = members_[nth];
    const uint64_t contents = member.end - tar_padding(member.size) - member.size;
    if (at() < contents) {
      scratch.clear();
      header_of(nth).append_to(scratch);
      out.append(scratch, at() - start_of(nth), end - at());
    }
    if (const uint64_t last = std::min(end, contents + member.size); at() < last) {
      if (member.cell.column == kNoColumn) {
        out.append(texts_, member.text + member.name_size + at() - contents, last - at());
      } else {
        out += files_.part(cursor, member.cell, at() - contents, last - at(), scratch);
      }
      if (at() != last) damaged("{}: rows have changed", cursor.set().path());
    }
    out.resize(std::min(end, member.end) - offset);
  }
  out.resize(end - offset);
  return out;
}

std::vector<Cell> TarOutline::cells_in(uint64_t offset, uint64_t length) const {
  std::vector<Cell> cells;
  for (size_t nth = member_at(offset); nth < members_.size() && start_of(nth) < offset + length;
       ++nth) {
    // A value that is longer than the range is read ahead as any large file is.
    if (members_[nth].cell.column != kNoColumn && members_[nth].size <= length)
      cells.push_back(members_[nth].cell);
  }
  std::ranges::sort(cells);
  cells.erase(std::unique(cells.begin(), cells.end()), cells.end());
  return cells;
}

uint64_t TarOutline::weight() const {
  return members_.size() * sizeof(OutlinedMember) + texts_.size() + recorded_schema_.size();
}

}  // namespace shardfs
