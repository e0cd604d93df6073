#include "cli/progress_line.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>

#include "base/files/path.h"
#include "base/log.h"
#include "base/system/threads.h"
#include "cli/output.h"

namespace shardfs {
namespace {

std::string minutes_text(double seconds) {
  const auto whole = static_cast<uint64_t>(seconds);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

bool can_erase_lines() {
  return ::isatty(STDERR_FILENO) != 0 && environment_value("TERM") != "dumb";
}

// A job that was started with & would draw over the shell's prompt.
bool is_in_background() {
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

class ProgressLine {
 public:
  void show(std::string_view task) {
    const std::lock_guard lock(mutex_);
    task_ = task;
    stage_.clear();
    task_started_ = heard_ = Clock::now();
    const SignalsBlocked blocked;  // A signal has to wake the thread that waits.
    try {
      if (!ticker_.joinable())
        ticker_ = std::jthread([this](const std::stop_token& stop) { tick(stop); });
    } catch (const std::system_error&) {
      return;  // With no thread to spare, only counts are drawn.
    }
  }

  void hide() {
    ticker_ = {};
    const std::lock_guard lock(mutex_);
    task_.clear();
    set_status_line("");
  }

  void hear(std::string_view stage, uint64_t done, uint64_t total) {
    const std::lock_guard lock(mutex_);
    if (task_.empty()) return;
    const bool is_new = stage != stage_ || done < done_;
    if (is_new) {
      stage_ = stage;
      stage_started_ = heard_;
    }
    heard_ = Clock::now();
    done_ = total == 0 ? done : std::min(done, total);
    total_ = total;
    if (is_new || is_stage_over() || heard_ - drawn_ >= kRedrawInterval) draw(stage_text());
    if (is_stage_over()) stage_.clear();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kRedrawInterval{100};
  // A command that ends sooner, and counts nothing, draws nothing.
  static constexpr std::chrono::milliseconds kTickInterval{500};
  // A stage with no total does not say when it is over.
  static constexpr std::chrono::seconds kOpenStageLife{2};
  static constexpr size_t kBarWidth = 20;

  static double seconds_since(Clock::time_point start) {
    return std::max(std::chrono::duration<double>(Clock::now() - start).count(), 1e-3);
  }

  bool is_stage_over() const { return total_ > 0 && done_ == total_; }

  std::string stage_text() const {
    const double seconds = seconds_since(stage_started_);
    const double rate = static_cast<double>(done_) / seconds;
    if (total_ == 0) return fmt::format("{} {} {:.0f}/s", stage_, done_, rate);
    const double share = static_cast<double>(done_) / static_cast<double>(total_);
    return fmt::format("{} [{:<{}}] {:3.0f}% {}/{} {:.0f}/s {} left", stage_,
                       std::string(static_cast<size_t>(share * kBarWidth), '#'), kBarWidth,
                       share * 100, done_, total_, rate,
                       minutes_text(done_ == 0 ? 0 : seconds * (1 - share) / share));
  }

  void draw(const std::string& text) {
    drawn_ = Clock::now();
    if (!is_in_background()) set_status_line(text.substr(0, terminal_width(STDERR_FILENO) - 1));
  }

  void tick(const std::stop_token& stop) {
    std::condition_variable_any never;
    std::unique_lock lock(mutex_);
    while (!never.wait_for(lock, stop, kTickInterval, [&] { return stop.stop_requested(); })) {
      if (total_ == 0 && Clock::now() - heard_ > kOpenStageLife) stage_.clear();
      draw(stage_.empty() ? fmt::format("{} {}", task_, minutes_text(seconds_since(task_started_)))
                          : stage_text());
    }
  }

  std::mutex mutex_;
  std::string task_;  // Empty while the line is hidden.
  std::string stage_;
  uint64_t done_ = 0;
  uint64_t total_ = 0;
  Clock::time_point task_started_;
  Clock::time_point stage_started_;
  Clock::time_point heard_;
  Clock::time_point drawn_;
  std::jthread ticker_;
};

ProgressLine& progress_line() {
  // Never destroyed, as threads may report while the program ends.
  static auto& line = *new ProgressLine;
  return line;
}

}  // namespace

Progress show_progress(std::string_view task) {
  if (!can_erase_lines()) return {};
  progress_line().show(task);
  return [](std::string_view stage, uint64_t done, uint64_t total) {
    progress_line().hear(stage, done, total);
  };
}

void hide_progress() { progress_line().hide(); }

}  // namespace shardfs
