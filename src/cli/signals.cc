#include <fmt/format.h>
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <ctime>

#include "base/interrupt.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/progress_line.h"

namespace shardfs {
namespace {

std::atomic<int> caught_signal = 0;
std::atomic<int64_t> caught_at = 0;

void end_by(int number) {
  std::signal(number, SIG_DFL);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, number);
  ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(number);
}

void on_signal(int number) {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  // timeout(1) and systemd send two signals at once, and mean one.
  if (int64_t first = 0; caught_at.compare_exchange_strong(first, milliseconds)) {
    caught_signal = number;
    interrupt_process();
  } else if (milliseconds - first >= 1000) {
    end_by(number);
  }
}

void catch_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    ::sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // As under nohup.
    action.sa_handler = on_signal;
    action.sa_flags = 0;  // No SA_RESTART, so that a call that waits returns.
    ::sigaction(number, &action, nullptr);
  }
}

}  // namespace

ExitCode run_interruptibly(std::string_view outcome, const std::function<ExitCode()>& work) {
  catch_signals();
  try {
    const ExitCode code = work();
    if (caught_signal == 0) return code;
  } catch (const Interrupted&) {
    hide_progress();
    log_line(fmt::format("interrupted; {}", outcome));
  } catch (const std::exception& error) {
    if (caught_signal == 0) throw;
    log_line(fmt::format("interrupted; {}", error.what()));
  }
  hide_progress();
  std::fflush(stdout);
  end_by(caught_signal);
  return kFailed;
}

}  // namespace shardfs
