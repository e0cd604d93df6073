#include "reader/row_feed.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "dataset/bulk/hints.h"
#include "reader/guarded_work.h"

namespace shardfs {
namespace {

// A stream that has given this many rows was worth its start.
constexpr uint64_t kRowsOfGoodGuess = 512;

bool follows_strides(std::span<const uint64_t> positions, const Strides& strides) {
  for (size_t nth = 0; nth < positions.size(); ++nth) {
    if (positions[nth] != strides.at(nth)) return false;
  }
  return true;
}

void read_positions(const OpenedView& view, std::span<const uint64_t> positions, Batch& batch) {
  std::vector<uint32_t> samples;
  samples.reserve(positions.size());
  for (const uint64_t position : positions) samples.push_back(view.at(position).sample);
  if (samples.size() > 1) hint_at(*view.set(), samples, view.columns());
  batch.read(*view.set(), samples, view.columns());
}

}  // namespace

RowFeed::RowFeed(OpenedViewPtr view, std::optional<Strides> expected) : view_(std::move(view)) {
  if (expected) start_stream(*expected);
}

FedRow RowFeed::take(uint64_t position) {
  FedRow row;
  fill({&position, 1}, &row);
  return row;
}

std::vector<FedRow> RowFeed::take(std::span<const uint64_t> positions) {
  std::vector<FedRow> rows(positions.size());
  fill(positions, rows.data());
  return rows;
}

void RowFeed::fill(std::span<const uint64_t> positions, FedRow* rows) {
  if (!lent_.empty()) spare_ = std::move(lent_.back());
  lent_.clear();
  size_t done = fill_from_stream(positions, rows);
  if (done == positions.size()) return;
  end_stream();
  StrideFinder probe = finder_;
  probe.note(positions[done]);
  const std::optional<Strides> guess = rows_to_wait_ == 0 ? probe.guess() : std::nullopt;
  if (guess && follows_strides(positions.subspan(done), *guess)) {
    start_stream(*guess);
    done += fill_from_stream(positions.subspan(done), rows + done);
  }
  if (done < positions.size()) read_directly(positions.subspan(done), rows + done);
}

size_t RowFeed::fill_from_stream(std::span<const uint64_t> positions, FedRow* rows) {
  size_t done = 0;
  for (; stream_ && done < positions.size() && positions[done] == next_position_; ++done) {
    if (row_ == batch_rows_ && !fetch_batch()) break;
    rows[done] = {batch_.get(), row_++};
    finder_.note(next_position_);
    next_position_ = strides_.at(++streamed_);
  }
  return done;
}

void RowFeed::read_directly(std::span<const uint64_t> positions, FedRow* rows) {
  const auto batch = spare_ ? std::move(spare_) : std::make_shared<Batch>();
  const bool is_brief = positions.size() == 1 && !view_->set()->is_remote();
  run_guarded(is_brief ? Expected::kBrief : Expected::kLong,
              [view = view_, batch, wanted = std::vector(positions.begin(), positions.end())] {
                read_positions(*view, wanted, *batch);
              });
  lent_.push_back(batch);
  for (size_t nth = 0; nth < positions.size(); ++nth) {
    rows[nth] = {batch.get(), nth};
    finder_.note(positions[nth]);
  }
  rows_to_wait_ -= std::min<uint64_t>(rows_to_wait_, positions.size());
}

void RowFeed::start_stream(Strides strides) {
  stream_.emplace(view_, view_->set(), view_->columns(), strides);
  strides_ = strides;
  streamed_ = 0;
  next_position_ = strides.first;
}

void RowFeed::end_stream() {
  if (!stream_) return;
  stream_.reset();
  if (batch_) lent_.push_back(std::move(batch_));
  row_ = batch_rows_ = 0;
  const bool was_good = streamed_ >= kRowsOfGoodGuess || next_position_ >= view_->size();
  rows_to_wait_ = patience_ = was_good ? 0 : 2 * patience_ + 1;
}

// False if the stream has ended, or has met damage, which may lie in a row that is not wanted.
bool RowFeed::fetch_batch() {
  if (batch_) lent_.push_back(std::move(batch_));
  row_ = batch_rows_ = 0;
  try {
    batch_ = stream_->next(std::move(spare_));
  } catch (const DataError&) {
    end_stream();
    rows_to_wait_ = std::max(rows_to_wait_, kRowsOfGoodGuess);
    return false;
  } catch (...) {
    end_stream();
    throw;
  }
  if (batch_) batch_rows_ = batch_->rows();
  return batch_ != nullptr;
}

}  // namespace shardfs
