#include "io/remote/hub/shared_answer.h"

#include <sys/file.h>

#include <ctime>
#include <thread>

#include "base/aes.h"
#include "base/fail.h"
#include "io/remote/digest.h"
#include "io/remote/http/retry_policy.h"

namespace shardfs {
namespace {

constexpr uint64_t kAnswerPage = 4096;
constexpr uint64_t kLargestAnswer = 64 << 20;
// A process that is stopped while it asks must not stop the others for long.
constexpr Seconds kLongestWaitForAnswer(10);

void wait_for_turn_to_ask(const File& file, Context& context) {
  const auto deadline = WaitClock::now() + kLongestWaitForAnswer;
  while (::flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         WaitClock::now() < deadline) {
    check_still_wanted(context);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

// The file is one sealed message, whose tag is also its checksum.
std::optional<std::string> stored_answer(const File& file, const std::string& key,
                                         int64_t lifetime) {
  try {
    if (std::time(nullptr) - file.stat().st_mtime > lifetime) return std::nullopt;
    return opened_message(key, file.read_all(kLargestAnswer + kAnswerPage));
  } catch (const Error&) {
    return std::nullopt;  // A fault of the disk only means asking the server.
  }
}

}  // namespace

std::string shared_answer(const std::string& question, int64_t lifetime, std::string_view stale,
                          Context& context, const std::function<std::string()>& ask) {
  DiskCache& cache = context.disk();
  const std::string name = "answer-" + as_hex(sha256_of("name " + question)).substr(0, 32);
  const std::string key = sha256_of("key " + question);
  File file = cache.open(DiskUse::kBlocks, name);
  if (!file &&
      cache.add(DiskUse::kBlocks, kAnswerPage, [&] { cache.open_to_add(DiskUse::kBlocks, name); }))
    file = cache.open(DiskUse::kBlocks, name);
  if (!file) return ask();

  wait_for_turn_to_ask(file, context);
  if (auto stored = stored_answer(file, key, lifetime); stored && *stored != stale) return *stored;
  std::string answer = ask();
  if (answer.size() > kLargestAnswer) return answer;
  const std::string sealed = sealed_message(key, answer);
  // The first page was counted when the file was made.
  cache.add(DiskUse::kBlocks, sealed.size() / kAnswerPage * kAnswerPage, [&] {
    const File stored = cache.open_to_add(DiskUse::kBlocks, name);
    stored.truncate(0);
    stored.write(0, sealed);
  });
  return answer;
}

}  // namespace shardfs
