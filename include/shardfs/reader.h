#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardfs/error.h"
#include "shardfs/schema.h"

namespace shardfs {

class OpenedView;

// Keys and values as `-o key=value` has them, such as {"endpoint", "https://host:9000"}. One that
// takes no value, such as `anonymous`, has an empty one.
using ReaderSettings = std::vector<std::pair<std::string, std::string>>;

// A sample's values in the schema's order. An absent one is empty.
using SampleValues = std::vector<std::optional<Value>>;

// A snapshot of a set, or of a view of it: later commits do not show. Any number of threads may
// share one. All methods throw Error. A damaged row throws alone, and the other rows still read.
class Reader {
 public:
  // `set` is whatever a command takes: a shard, a prefix, a folder, a pattern, a zip or a URL.
  explicit Reader(const std::filesystem::path& set);
  // The sets one after another, through steps such as "label=3/@shuffle=1". Like a mount, it
  // refuses sets that number their classes differently.
  static Reader open(const std::vector<std::string>& sets, const std::string& steps = "",
                     const ReaderSettings& settings = {});
  // This view with further steps.
  Reader steps(const std::string& steps) const;

  const Schema& schema() const;
  // A `sample` is a position, from 0 to size().
  uint64_t size() const;
  // Every format but MindRecord lets a sample lack a value. The next two throw ENODATA for that.
  bool has(uint64_t sample, std::string_view column) const;
  Row row(uint64_t sample) const;
  Value value(uint64_t sample, std::string_view column) const;
  // Visits the samples in order while `visit` returns true. They are read ahead, so this is much
  // faster than row(), above all from a server and under a shuffle.
  void for_each(const std::function<bool(uint64_t sample, SampleValues& values)>& visit) const;

  // A sample's lasting name, which a mount shows. It is its position in the set until a sample is
  // dropped.
  uint64_t name_of(uint64_t sample) const;
  // The position of the sample with that name; empty if there is none, or it was dropped.
  std::optional<uint64_t> find(uint64_t name) const;

 private:
  Reader() = default;

  std::shared_ptr<const OpenedView> view_;
};

}  // namespace shardfs
