#include "tree/core/work_ahead.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "base/context/context.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/scope_exit.h"
#include "base/system/limits.h"

namespace shardfs {
namespace {

constexpr uint64_t kLookupsBeforeWork = 8;
constexpr uint64_t kMadeAtOnce = 8;

struct AheadState {
  std::atomic<uint64_t> lookups = 0;
  std::atomic<uint64_t> next = 0;  // In the view.
  std::atomic<size_t> workers = 0;

  uint64_t end_paid_for() const { return lookups * (core_count() + 1); }
};

struct SharedAheadState {
  std::shared_ptr<AheadState> state = std::make_shared<AheadState>();

  static uint64_t weight() { return sizeof(AheadState); }
};

void make_files(const View& view, uint32_t column, AheadState& state) {
  const auto members = view.selection();
  const auto cursor = view.set().cursor();
  while (state.next < std::min(members->size(), state.end_paid_for())) {
    const uint64_t first = state.next.fetch_add(kMadeAtOnce);
    std::vector<Cell> cells;
    for (uint64_t at = first; at < std::min(first + kMadeAtOnce, members->size()); ++at)
      cells.push_back({members->at(at).sample, column});
    std::vector<Cell> sorted = cells;
    std::ranges::sort(sorted);
    const ScopeExit end_hint(view.set().will_read(sorted));
    // Going backwards, it meets a reader in the view's order once, instead of waiting at each file.
    std::ranges::reverse(cells);
    for (const Cell cell : cells) {
      check_interrupt();
      try {
        if (cursor->has(cell.sample, column)) cursor->stored_size(cell.sample, column);
      } catch (const DataError&) {
        // The reader that meets it gets the error.
      }
    }
  }
}

}  // namespace

void work_ahead_of_listing(const Dataset& set, const Members& members, size_t column) {
  constexpr uint64_t kFewest = 16;
  constexpr uint64_t kLeastGap = 32;
  constexpr uint64_t kPartsPerCore = 4;
  const Column& about = set.schema().columns[column];
  if (!set.prefers_batches() || (about.is_number() && !about.is_array()) ||
      members.size() < kFewest || members.size() * kLeastGap > set.size()) {
    return;
  }
  // The format keeps only so many rows apart from their pages, and a row is stored compressed.
  const uint64_t room = set.context().memory().share(MemoryUse::kDecodedPages) / 4;
  if (members.size() * (3 * usual_sample_bytes(set) + 1024) > room) return;
  std::vector<WantedSample> wanted(members.size());
  for (uint32_t at = 0; at < wanted.size(); ++at) wanted[at] = {members.at(at).sample, at};
  std::ranges::sort(wanted, {}, &WantedSample::sample);
  const WantedColumn unkept{column, [](uint64_t /*tag*/, const ValueView& /*value*/) {}};
  const size_t parts = std::min(core_count() * kPartsPerCore, wanted.size());
  parallel_for(parts, core_count(), [&](size_t nth) {
    const std::span part(wanted.begin() + nth * wanted.size() / parts,
                         wanted.begin() + (nth + 1) * wanted.size() / parts);
    set.read_values(part, {&unkept, 1}, [](const Error& /*met again by the listing*/) {});
  });
}

void work_ahead_of_lookup(const std::shared_ptr<const View>& view, size_t column) {
  const auto state = view->cached<SharedAheadState>("ahead " + std::to_string(column),
                                                    [] { return SharedAheadState(); })
                         ->state;
  if (++state->lookups < kLookupsBeforeWork ||
      state->next >= std::min(view->selection()->size(), state->end_paid_for())) {
    return;
  }
  // The other cores are left to the loader's own workers.
  const size_t most_workers = std::max<size_t>(core_count() / 2, 1);
  // The count falls when the task goes, whether it ran or was dropped.
  const bool is_spare = state->workers++ < most_workers;
  const std::shared_ptr<void> turn(nullptr, [state](void*) { --state->workers; });
  if (!is_spare) return;
  view->set().context().threads().submit(
      state.get(), [view, column, state, turn] { make_files(*view, column, *state); });
}

}  // namespace shardfs
