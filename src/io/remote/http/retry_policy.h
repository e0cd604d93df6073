#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>

#include "base/context/context.h"

namespace shardfs {

using WaitClock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// A failure that may pass. Its message is the cause alone.
struct TransientFailure : std::runtime_error {
  explicit TransientFailure(const std::string& cause, Seconds least_wait = {})
      : std::runtime_error(cause), wait(least_wait) {}

  Seconds wait;  // What the server asked for.
};

// A server's rate limit, which says when it ends. That wait does not count towards the timeout.
struct QuotaUsedUp : TransientFailure {
  using TransientFailure::TransientFailure;
};

// How long one piece of work goes on trying. The time counts from its last progress.
class RetryPolicy {
 public:
  // Without a limit, it tries for as long as `timeout=` says.
  RetryPolicy(Context& context, std::string location, std::optional<Seconds> limit = {});

  Context& context() const { return context_; }
  const std::string& location() const { return location_; }
  // How long the next attempt may hear nothing. The first ones are cut short, to leave time for
  // another connection.
  Seconds silence_limit() const;
  void note_progress();
  // Time spent sending is not time spent waiting. It does not start the count anew, or a server
  // that takes each body and then fails would be asked for ever.
  void note_sending(WaitClock::duration time) const { since_ += time; }

  // Repeats `attempt` with growing pauses while it throws TransientFailure. Throws an unavailable
  // Error when the time is up.
  template <typename Attempt>
  auto run(const Attempt& attempt) {
    while (true) {
      try {
        return attempt();
      } catch (const QuotaUsedUp& limit) {
        wait_for_quota(limit);
      } catch (const TransientFailure& failure) {
        pause_after(failure);
      }
    }
  }

 private:
  Seconds waited() const { return WaitClock::now() - since_; }
  void pause_after(const TransientFailure& failure);
  void wait_for_quota(const QuotaUsedUp& limit);
  void pause_until(Seconds until) const;

  Context& context_;
  std::string location_;
  Seconds limit_;
  mutable WaitClock::time_point since_ = WaitClock::now();
  int failures_ = 0;
  Seconds waited_for_quota_ = {};
};

// For a mount that is ending: from now on, whatever waits for a server in this context fails.
void abandon_remote_reads(Context& context);
void resume_remote_reads(Context& context);
// Throws if they are abandoned, or this thread is interrupted. Call it every kWaitSlice of a wait.
void check_still_wanted(Context& context);

}  // namespace shardfs
