#include "reader/arrow_stream.h"

#include <algorithm>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "reader/guarded_work.h"
#include "reader/row_stream.h"

namespace shardfs {
namespace {

// Where only the values tell a column's type, a small view of a large set reads only its own.
std::shared_ptr<ArrowBatches> arrow_batches_of(const OpenedView& view) {
  constexpr uint64_t kMostListed = 16 << 20;
  std::vector<uint32_t> samples;
  if (view.size() < std::min(view.set()->size(), kMostListed)) {
    for (const Member member : view.members()) samples.push_back(member.sample);
    std::ranges::sort(samples);
  }
  return make_guarded<ArrowBatches>(view.set(), view.columns(), samples);
}

class StreamOfView {
 public:
  StreamOfView(const OpenedViewPtr& view, WaitingRunner run)
      : view_(view),
        batches_(guarded_result(Expected::kLong, [view] { return arrow_batches_of(*view); })),
        rows_(view, batches_->source().set, batches_->source().columns, Strides()),
        run_(run) {}

  static StreamOfView& of(ArrowArrayStream* stream) {
    return *static_cast<StreamOfView*>(stream->private_data);
  }

  int get_schema(ArrowSchema* out) {
    return code_of([&] { batches_->export_schema(out); });
  }

  int get_next(ArrowArray* out) {
    return code_of([&] {
      run_([&] { batch_ = rows_.next(std::move(batch_)); });
      out->release = nullptr;  // That ends the stream.
      if (batch_) batches_->export_rows(*batch_, out);
    });
  }

  const char* last_error() const { return message_.c_str(); }

 private:
  // A failure stays, so that no consumer goes on past lost rows.
  int code_of(const std::function<void()>& work) {
    try {
      if (code_ == 0) work();
    } catch (const std::bad_alloc&) {
      code_ = ENOMEM;
    } catch (const std::exception& failure) {
      message_ = failure.what();
      code_ = EIO;
    }
    return code_;
  }

  OpenedViewPtr view_;  // It is first so that its context outlives the rest.
  std::shared_ptr<const ArrowBatches> batches_;
  RowStream rows_;
  WaitingRunner run_;
  std::shared_ptr<Batch> batch_;
  int code_ = 0;
  std::string message_;
};

}  // namespace

void export_arrow_stream(const OpenedViewPtr& view, WaitingRunner run, ArrowArrayStream* stream) {
  using Stream = ArrowArrayStream;
  *stream = {[](Stream* self, ArrowSchema* out) { return StreamOfView::of(self).get_schema(out); },
             [](Stream* self, ArrowArray* out) { return StreamOfView::of(self).get_next(out); },
             [](Stream* self) { return StreamOfView::of(self).last_error(); },
             [](Stream* self) {
               delete &StreamOfView::of(self);
               self->release = nullptr;
             },
             new StreamOfView(view, run)};
}

}  // namespace shardfs
