#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "base/progress.h"
#include "query/fields/computed_field.h"
#include "query/rising_samples.h"

// Reading a field of some samples, on all cores, without keeping its values.
namespace shardfs {

// Whether a value from the first to the second, or NaN, could matter.
using RangeTest = std::function<bool(const ValueView& least, const ValueView& most)>;

// One pass over a field. It keeps the references. Thread-safe.
class FieldReading {
 public:
  // Of a stored column, which is single-valued.
  FieldReading(const Dataset& set, size_t column, const RisingSamples& samples,
               const Progress& progress);
  FieldReading(const Dataset& set, const ComputedField& field, const RisingSamples& samples,
               const Progress& progress);

  // Cuts the places into stretches, and runs the task for them side by side.
  void in_stretches(const std::function<void(uint64_t first, uint64_t end)>& task) const;
  // Gives each value with its place, in order, less the absent ones. It may also leave out values
  // that the format knows to lie in a range which fails `matters`.
  void read(uint64_t first, uint64_t end, const ValueSink& sink, const DamageSink& on_damage,
            const RangeTest& matters = {}) const;
  // For one who reads with a cursor: calls `visit` for each place, and fetches the values ahead.
  void visit(uint64_t first, uint64_t end, const std::function<void(uint64_t place)>& visit) const;

 private:
  // How a pass over files keeps the disk or the server busy.
  enum class Fetching : uint8_t {
    kAsNeeded,
    kAhead,   // Each window is hinted while the one before is read.
    kDirect,  // Each window is one read, past the page cache.
  };

  void plan_for_files(Reach reach);
  void plan_for_values();
  void read_stored(uint64_t first, uint64_t end, const ValueSink& sink, const DamageSink& on_damage,
                   const RangeTest& matters) const;
  // Returns what to call once the files are read.
  std::function<void()> hint(uint64_t first, uint64_t end) const;
  void advance(uint64_t samples) const;

  const Dataset& set_;
  size_t column_;  // The one that is read.
  const ComputedField* field_ = nullptr;
  const RisingSamples& samples_;
  const Progress& progress_;
  std::string name_;
  Fetching fetching_ = Fetching::kAsNeeded;
  size_t threads_ = 1;
  uint64_t window_ = 4096;  // In samples, as is the next.
  uint64_t shortest_stretch_ = 1;
  mutable std::mutex mutex_;
  mutable uint64_t done_ = 0;
};

}  // namespace shardfs
