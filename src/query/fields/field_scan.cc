#include "query/fields/field_scan.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <utility>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/text.h"
#include "query/fields/field_reading.h"

namespace shardfs {
namespace {

void log_damaged_rows(const Dataset& set, uint64_t count) {
  if (count > 1) log_line(fmt::format("{}: {} damaged in all", set.path(), count_of(count, "row")));
}

// Works out a computed field, and any siblings from the same files.
class FilePass {
 public:
  FilePass(const Dataset& set, const ComputedField& field)
      : set_(set), fields_(field.siblings()), source_(static_cast<uint32_t>(field.source)) {
    for (const ComputedField& each : fields_) {
      const Column column = each.column(set.schema());
      builders_.emplace_back(field_label(set, column), column.type, set.size());
    }
  }

  // One thread's part in the pass.
  class Worker {
   public:
    explicit Worker(FilePass& pass) : pass_(pass), cursor_(pass.set_.cursor()) {
      for (CodedColumn::Builder& builder : pass.builders_) batches_.emplace_back(builder);
    }

    void measure(uint64_t sample) {
      try {
        MeasuredFile file(*cursor_, sample, pass_.source_);
        for (size_t nth = 0; nth < batches_.size(); ++nth) {
          const ComputedField& field = pass_.fields_[nth];
          // Siblings share one header.
          const auto value =
              batches_.size() > 1 ? file.measure(field.measure) : field.value(*cursor_, sample);
          if (value) batches_[nth].add(sample, view_of(*value));
        }
      } catch (const DataError& error) {
        pass_.note_damage(sample, error);
      }
    }

    void copy(uint32_t sample, const std::vector<CodedColumn>& from, uint32_t sample_there) {
      for (size_t nth = 0; nth < batches_.size(); ++nth) {
        const uint32_t code = from[nth].code(sample_there);
        if (code != CodedColumn::kNoCode) batches_[nth].add(sample, from[nth].value(code));
      }
    }

    void flush() {
      for (CodedColumn::Feeder& batch : batches_) batch.flush();
    }

   private:
    FilePass& pass_;
    std::unique_ptr<Cursor> cursor_;
    std::deque<CodedColumn::Feeder> batches_;
  };

  ScannedFields finish() {
    ScannedFields scanned{{}, !damaged_.empty(), std::move(damaged_)};
    std::ranges::sort(scanned.damaged);
    log_damaged_rows(set_, scanned.damaged.size());
    for (CodedColumn::Builder& builder : builders_) scanned.fields.push_back(builder.finish());
    return scanned;
  }

 private:
  void note_damage(uint64_t sample, const Error& error) {
    const std::lock_guard lock(mutex_);
    if (damaged_.empty()) log_line(error.what());
    damaged_.push_back(sample);
  }

  const Dataset& set_;
  std::vector<ComputedField> fields_;
  uint32_t source_;
  std::deque<CodedColumn::Builder> builders_;
  std::mutex mutex_;
  std::vector<uint32_t> damaged_;
};

// The samples whose files a pass has to read. It gives the pass what is known of the others.
RisingSamples unknown_samples(const Dataset& set, const KnownFields& known, FilePass& pass) {
  FilePass::Worker worker(pass);
  std::vector<uint32_t> unknown;
  InterruptPoll poll;
  for (uint32_t sample = 0; sample < set.size(); ++sample) {
    poll();
    const uint32_t name = set.name_of(sample);
    const auto there =
        run_holding(known.changed, name) != nullptr ? std::nullopt : known.set->find(name);
    there ? worker.copy(sample, known.fields, *there) : unknown.push_back(sample);
  }
  worker.flush();
  return RisingSamples(std::move(unknown));
}

}  // namespace

uint64_t ScannedFields::weight() const {
  uint64_t bytes = damaged.size() * sizeof(uint32_t);
  for (const CodedColumn& field : fields) bytes += field.weight();
  return bytes;
}

std::string field_label(const Dataset& set, const Column& column) {
  return fmt::format("{}: {}", set.path(), column.name);
}

ScannedFields scan_stored(const Dataset& set, size_t column, const Progress& progress) {
  const Column& described = set.schema().columns[column];
  CodedColumn::Builder builder(field_label(set, described), described.type, set.size());
  const RisingSamples all(0, set.size());
  const FieldReading reading(set, column, all, progress);
  std::atomic<uint64_t> damaged = 0;
  reading.in_stretches([&](uint64_t first, uint64_t end) {
    CodedColumn::Feeder batch(builder);
    reading.read(
        first, end, [&](uint64_t sample, const ValueView& value) { batch.add(sample, value); },
        [&](const Error& error) {
          if (damaged++ == 0) log_line(error.what());
        });
    batch.flush();
  });
  log_damaged_rows(set, damaged);
  ScannedFields scanned{{}, damaged > 0};
  scanned.fields.push_back(builder.finish());
  return scanned;
}

ScannedFields scan_computed(const Dataset& set, const ComputedField& field,
                            const Progress& progress, const std::optional<KnownFields>& known) {
  FilePass pass(set, field);
  const RisingSamples samples =
      known ? unknown_samples(set, *known, pass) : RisingSamples(0, set.size());
  const FieldReading reading(set, field, samples, progress);
  reading.in_stretches([&](uint64_t first, uint64_t end) {
    FilePass::Worker worker(pass);
    reading.visit(first, end, [&](uint64_t place) { worker.measure(samples[place]); });
    worker.flush();
  });
  return pass.finish();
}

ScannedFields rescan_computed(const Dataset& set, const ComputedField& field,
                              const ScannedFields& before,
                              const std::vector<ChangedSample>& changes) {
  FilePass pass(set, field);
  FilePass::Worker worker(pass);
  auto change = changes.begin();
  InterruptPoll poll;
  for (uint32_t sample = 0; sample < set.size(); ++sample) {
    poll();
    if (change != changes.end() && change->sample == sample) {
      check_interrupt();
      if (!(change++)->is_gone) worker.measure(sample);
    } else if (std::ranges::binary_search(before.damaged, sample)) {
      worker.measure(sample);
    } else {
      worker.copy(sample, before.fields, sample);
    }
  }
  worker.flush();
  return pass.finish();
}

}  // namespace shardfs
