#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <system_error>

#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/system/threads.h"
#include "base/text.h"

namespace shardfs {
namespace {

constexpr size_t kLogSize = 4 << 20;

// Only a process that draws a status line takes the mutex, so no other can fork while it is held.
std::atomic<bool> has_status_line = false;
std::mutex status_mutex;

void replace_status_line(std::string_view text) {
  if (has_status_line.exchange(!text.empty()) || !text.empty())
    std::fputs(("\r\033[K" + harmless(text)).c_str(), stderr);
}

spdlog::logger make_logger(spdlog::sink_ptr sink, const std::string& pattern) {
  spdlog::logger result("shardfs", std::move(sink));
  result.set_pattern(pattern);
  result.flush_on(spdlog::level::info);
  return result;
}

spdlog::logger& logger() {
  // Never destroyed, as threads may log while the program ends.
  static auto& instance = *new spdlog::logger(
      make_logger(std::make_shared<spdlog::sinks::stderr_sink_mt>(), "shardfs: %v"));
  return instance;
}

void log_unless_stopped(const std::stop_token& stop, const std::string& line) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::seconds(1), [] { return false; });
  if (!stop.stop_requested()) log_line(line);
}

}  // namespace

void log_to_file(const std::string& path) {
  // Lines quote values and steps, so each new file is its owner's alone.
  spdlog::file_event_handlers events;
  events.before_open = [](const std::string& name) {
    if (stat_path(name)) return;
    if (const std::string folder(parent_of(name)); !folder.empty()) make_private_folder(folder);
    File::open(name, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  };
  try {
    logger() = make_logger(
        std::make_shared<spdlog::sinks::rotating_file_sink_mt>(path, kLogSize, 1, false, events),
        "%Y-%m-%d %H:%M:%S [%P] %v");
  } catch (const spdlog::spdlog_ex& error) {
    fail(EIO, "{}", error.what());
  }
}

void log_line(std::string_view message) {
  std::unique_lock lock(status_mutex, std::defer_lock);
  if (has_status_line) {
    lock.lock();
    replace_status_line("");
  }
  logger().info(harmless(message));
}

void set_status_line(std::string_view text) {
  const std::lock_guard lock(status_mutex);
  replace_status_line(text);
}

WaitNotice::WaitNotice(std::string line) {
  const SignalsBlocked blocked;  // A signal has to wake the thread that waits.
  try {
    timer_ = std::jthread(log_unless_stopped, std::move(line));
  } catch (const std::system_error&) {
    return;  // With no thread to spare, the wait is silent.
  }
}

}  // namespace shardfs
