#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/progress_line.h"
#include "cli/source.h"
#include "ingest/classes/class_numbers.h"
#include "ingest/copy.h"
#include "query/view.h"
#include "store/fork/fork_store.h"

namespace shardfs {
namespace {

// What the view leaves out of the set.
NewFork fork_of_view(const DatasetPtr& set, const std::string& steps) {
  const auto view = view_of_steps(set, steps, show_progress("selecting"));
  if (&view->set() != set.get())
    refuse(
        "a fork only chooses samples and columns of the set as it is now; `shardfs copy` does "
        "more");
  NameSet kept;
  view->visit_samples([&](uint32_t sample) { kept.insert(sample); });
  if (kept.empty() && set->size() > 0) refuse("{} selects no sample", quote(steps));
  if (!view->is_in_order()) {
    if (view->selection()->size() > kept.size())
      refuse("{} repeats samples, which a fork cannot; `shardfs copy` can", quote(steps));
    // A subset such as @shuffle=1/@head=100 is meant for its samples, but a mere order is not.
    if (kept.size() == set->size())
      refuse("a fork keeps its base's order; take {} in its mount, or with `shardfs copy`",
             quote(steps));
    log_line("the fork has the view's samples in the order of its base");
  }
  NewFork fork{.dropped_columns = columns_left_out(set->schema(), view->columns())};
  uint32_t done = 0;
  kept.for_each_run(
      [&](uint32_t first, uint32_t end) { fork.dropped.insert(std::exchange(done, end), first); });
  fork.dropped.insert(done, set->size());
  return fork;
}

ExitCode run_fork(const Arguments& arguments) {
  Context& context = default_context();
  require_outside_mounts(arguments.path);
  const std::string path = new_fork_path(arguments.path, context);
  const SetsToFork source = sets_to_fork(arguments);
  const ForkBase base = new_base(source.sets, path,
                                 {.progress = show_progress("opening"),
                                  .settings = source.settings,
                                  .named_sets = source.named_sets},
                                 context);
  log_warnings(*base.set);
  if (!source.settings.contains("classes")) require_one_numbering(*base.set);
  NewFork fork = source.steps.empty()
                     ? NewFork()
                     : in_context("--steps", [&] { return fork_of_view(base.set, source.steps); });
  fork.message = arguments.message;
  show_progress("forking");
  const uint64_t bytes = create_fork(path, base, fork);
  const uint64_t samples = base.set->size() - fork.dropped.size();
  if (arguments.json) {
    print_json({{"set", path},
                {"base", base_locations(base.record, path)},
                {"samples", samples},
                {"bytes", bytes}});
  } else {
    print_line(fmt::format("{}: a fork with {} of {}, in {}", path, count_of(samples, "sample"),
                           some_of(base_locations(base.record, path)), size_text(bytes)));
  }
  return kDone;
}

}  // namespace

Command fork_command() {
  return {.name = "fork",
          .summary = "Make a small, editable file that stands for any set",
          .examples = {"s3://bucket/laion/ clean.shardfs",
                       "photos.zip large.shardfs --steps data.width=256.."},
          .operands = {{Operand::kSetsAndPath, "NEW", "The fork's file"}},
          .options = {{"--steps", "STEPS", &Arguments::steps, "Keep only this view's samples"},
                      kMessageOption},
          .settings = {kForOpening, kForReading},
          .writes = true,
          .run = run_fork};
}

}  // namespace shardfs
