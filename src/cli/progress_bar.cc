#include "cli/progress_bar.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "cli/output.h"

namespace shardfs {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";
constexpr size_t kBarWidth = 20;

}  // namespace

ProgressBar::~ProgressBar() {
  if (!stage_.empty()) std::fputs(kEraseLine.data(), stderr);
}

Progress ProgressBar::progress() {
  if (::isatty(STDERR_FILENO) == 0) return {};
  return
      [this](std::string_view stage, uint64_t done, uint64_t total) { draw(stage, done, total); };
}

void ProgressBar::draw(std::string_view stage, uint64_t done, uint64_t total) {
  const Clock::time_point now = Clock::now();
  if (stage != stage_) {
    stage_ = stage;
    started_ = drawn_;
  } else if (now - drawn_ < std::chrono::milliseconds(100) && done != total) {
    return;
  }
  drawn_ = now;
  done = std::min(done, total);
  const double share = total == 0 ? 1 : static_cast<double>(done) / static_cast<double>(total);
  const double seconds = std::max(std::chrono::duration<double>(now - started_).count(), 1e-3);
  const auto left = static_cast<uint64_t>(share == 0 ? 0 : seconds * (1 - share) / share);
  const std::string line =
      fmt::format("{} [{:<{}}] {:3.0f}% {}/{} {:.0f}/s {}:{:02} left", stage,
                  std::string(static_cast<size_t>(share * kBarWidth), '#'), kBarWidth, share * 100,
                  done, total, static_cast<double>(done) / seconds, left / 60, left % 60);
  fmt::print(stderr, "{}{:.{}}", kEraseLine, line, terminal_width(STDERR_FILENO) - 1);
}

}  // namespace shardfs
