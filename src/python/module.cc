// The extension shardfs._native, which shardfs/_view.py wraps. shardfs/_native.pyi has its types.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/fail.h"
#include "base/scope_exit.h"
#include "dataset/schema.h"
#include "ingest/setting_table.h"
#include "python/sample_maker.h"
#include "python/waiting.h"
#include "reader/arrow_stream.h"
#include "reader/guarded_work.h"
#include "reader/opened_view.h"
#include "reader/row_feed.h"

namespace nb = nanobind;

namespace shardfs::python {
namespace {

// Paths and steps come as bytes, since a path need not be UTF-8.
std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

nb::dict sample_at(RowFeed& feed, const SampleMaker& maker, uint64_t position) {
  if (feed.has_ready(position)) return maker.sample(feed.take(position));
  return maker.sample(result_without_gil([&] { return feed.take(position); }));
}

// Gives a view's samples in order, one at a time or as columns of `batch_size`.
class NativeIterator {
 public:
  NativeIterator(const OpenedViewPtr& view, uint64_t batch_size)
      : maker_(view->schema()),
        feed_(std::make_unique<RowFeed>(view, Strides())),
        end_(view->size()),
        batch_size_(batch_size) {}

  nb::dict next() {
    if (is_busy_) throw nb::value_error("another thread is reading from this iterator");
    if (position_ == end_) {
      feed_.reset();
      throw nb::stop_iteration();
    }
    is_busy_ = true;
    const ScopeExit leave([this] { is_busy_ = false; });
    nb::dict result = batch_size_ == 0 ? sample_at(*feed_, maker_, position_) : next_batch();
    position_ += std::clamp<uint64_t>(batch_size_, 1, end_ - position_);
    return result;
  }

 private:
  nb::dict next_batch() {
    std::vector<uint64_t> positions(std::min(batch_size_, end_ - position_));
    std::iota(positions.begin(), positions.end(), position_);
    return maker_.columns(result_without_gil([&] { return feed_->take(positions); }));
  }

  SampleMaker maker_;
  std::unique_ptr<RowFeed> feed_;
  uint64_t position_ = 0;
  uint64_t end_;
  uint64_t batch_size_;
  bool is_busy_ = false;
};

class NativeView {
 public:
  explicit NativeView(OpenedViewPtr view) : view_(std::move(view)), maker_(view_->schema()) {}

  const OpenedViewPtr& view() const { return view_; }

  nb::dict sample(nb::handle index) {
    const uint64_t position = position_at(index);
    return with_feed([&](RowFeed& feed) { return sample_at(feed, maker_, position); });
  }

  nb::list samples(const nb::iterable& indices) {
    std::vector<uint64_t> positions;
    for (const nb::handle index : indices) positions.push_back(position_at(index));
    return with_feed([&](RowFeed& feed) {
      nb::list all;
      for (const FedRow row : result_without_gil([&] { return feed.take(positions); }))
        all.append(maker_.sample(row));
      return all;
    });
  }

  std::string name(nb::handle index) const {
    const uint64_t position = position_at(index);
    const ForkGuard guard;
    return member_name(*view_->set(), view_->at(position));
  }

 private:
  uint64_t position_at(nb::handle given) const {
    const int64_t index = PyNumber_AsSsize_t(given.ptr(), PyExc_IndexError);
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    const auto size = static_cast<int64_t>(view_->size());
    if (index < -size || index >= size)
      throw nb::index_error(fmt::format("no sample {}; the view has {}", index, size).c_str());
    return index < 0 ? index + size : index;
  }

  // A thread takes the feed away while it reads, and others make their own. So the GIL is the only
  // lock, and a forked child cannot find one held.
  template <typename Read>
  std::invoke_result_t<Read, RowFeed&> with_feed(const Read& read) {
    std::unique_ptr<RowFeed> feed = feed_ ? std::move(feed_) : std::make_unique<RowFeed>(view_);
    const ScopeExit give_back([&] { feed_ = std::move(feed); });
    return read(*feed);
  }

  OpenedViewPtr view_;
  SampleMaker maker_;
  std::unique_ptr<RowFeed> feed_;
};

NativeView open_view(const std::vector<nb::bytes>& sets, const nb::bytes& steps,
                     const std::vector<std::pair<std::string, nb::bytes>>& settings) {
  std::vector<std::string> named(sets.size());
  std::ranges::transform(sets, named.begin(), text_of);
  ReaderSettings given;
  for (const auto& [key, value] : settings) given.emplace_back(key, text_of(value));
  const std::string path = text_of(steps);
  return NativeView(result_without_gil([&] { return OpenedView::open(named, path, given); }));
}

nb::dict schema_of(const NativeView& self) {
  nb::dict types;
  for (const Column& column : self.view()->schema().columns)
    types[text_object(column.name)] = describe(column);
  return types;
}

nb::capsule stream_of(const NativeView& self) {
  auto stream = std::make_unique<ArrowArrayStream>();
  without_gil([&] { export_arrow_stream(self.view(), heeding_signals, stream.get()); });
  return {stream.release(), "arrow_array_stream", [](void* pointer) noexcept {
            const std::unique_ptr<ArrowArrayStream> kept(static_cast<ArrowArrayStream*>(pointer));
            if (kept->release != nullptr) kept->release(kept.get());
          }};
}

void raise_as_shardfs_error(const std::exception_ptr& failure, void* /*payload*/) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    constexpr std::array kKinds = {"refused", "damaged", "unavailable"};
    const nb::object type = nb::module_::import_("shardfs._error").attr("Error");
    const nb::object raised =
        type(error.code(), text_object(error.what()), kKinds.at(static_cast<size_t>(error.kind())));
    PyErr_SetObject(type.ptr(), raised.ptr());
  }
}

void define_module(nb::module_& module) {
  // A daemon thread may hold a view until the very end.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_as_shardfs_error);
  Py_AtExit(end_guarded_work);
  module.attr("version") = SHARDFS_VERSION;
  module.def("setting_argument", [](const std::string& key) {
    const Setting* setting = find_setting(key);
    return setting != nullptr ? text_object(setting->about.argument) : nb::none();
  });
  module.def("open", open_view);
  module.def("open_described", [](const std::string& description) {
    return NativeView(result_without_gil([&] { return OpenedView::open_described(description); }));
  });

  nb::class_<NativeIterator>(module, "Iterator")
      .def("__iter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__next__", &NativeIterator::next);

  nb::class_<NativeView>(module, "View")
      .def("size", [](const NativeView& self) { return self.view()->size(); })
      .def("path", [](const NativeView& self) { return text_object(self.view()->set()->path()); })
      .def("steps", [](const NativeView& self) { return text_object(self.view()->steps()); })
      .def("schema", schema_of)
      .def("sample", &NativeView::sample)
      .def("samples", &NativeView::samples)
      .def("name", &NativeView::name)
      .def("stream", stream_of)
      .def("iterate",
           [](const NativeView& self, uint64_t size) { return NativeIterator(self.view(), size); })
      .def("then",
           [](const NativeView& self, const nb::bytes& steps) {
             const std::string path = text_of(steps);
             return NativeView(result_without_gil([&] { return self.view()->then(path); }));
           })
      .def("description", [](const NativeView& self, bool has_secrets) {
        const Secrets secrets = has_secrets ? Secrets::kIncluded : Secrets::kLeftOut;
        return result_without_gil([&] { return self.view()->description(secrets); });
      });
}

}  // namespace
}  // namespace shardfs::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind declares the parameter.
NB_MODULE(_native, module) { shardfs::python::define_module(module); }
