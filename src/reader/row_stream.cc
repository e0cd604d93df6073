#include "reader/row_stream.h"

#include <optional>
#include <utility>

#include "dataset/bulk/batch_reader.h"
#include "reader/guarded_work.h"

namespace shardfs {

class RowStream::Source final : public ThreadOwner {
 public:
  Source(OpenedViewPtr view, DatasetPtr set, std::vector<size_t> columns, Strides strides)
      : view_(std::move(view)), set_(std::move(set)) {
    const auto sample_at = [&members = view_->members(), strides](uint64_t row) {
      return members.at(strides.at(row)).sample;
    };
    rows_ = std::make_shared<OrderedRows>(
        *set_, RowOrder{strides.count_below(view_->size()), sample_at, std::move(columns)});
  }

  bool next(Batch& batch) {
    if (!reader_) reader_.emplace(rows_, position_, rows_->order().size);
    const bool has_more = reader_->next(batch);
    position_ = reader_->position();
    return has_more;
  }

  void end_threads() override { reader_.reset(); }

 private:
  OpenedViewPtr view_;
  DatasetPtr set_;
  std::shared_ptr<OrderedRows> rows_;
  std::optional<BatchReader> reader_;
  uint64_t position_ = 0;
};

RowStream::RowStream(OpenedViewPtr view, DatasetPtr set, std::vector<size_t> columns,
                     Strides strides)
    : source_(make_guarded<Source>(std::move(view), std::move(set), std::move(columns), strides)) {}

std::shared_ptr<Batch> RowStream::next(std::shared_ptr<Batch> used) {
  const auto batch = used ? std::move(used) : std::make_shared<Batch>();
  const auto read = [source = source_, batch] { return source->next(*batch); };
  return guarded_result(Expected::kBrief, read) ? batch : nullptr;
}

}  // namespace shardfs
