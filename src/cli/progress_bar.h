#pragma once

#include <chrono>
#include <string>

#include "base/progress.h"

namespace shardfs {

// Draws on standard error if that is a terminal, and erases itself at the end.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // Empty if there is nowhere to draw. It must not outlive the bar.
  Progress progress();

 private:
  using Clock = std::chrono::steady_clock;

  void draw(std::string_view stage, uint64_t done, uint64_t total);

  std::string stage_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point drawn_ = started_;
};

}  // namespace shardfs
