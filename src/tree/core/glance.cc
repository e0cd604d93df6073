#include "tree/core/glance.h"

#include <chrono>
#include <utility>

#include "base/interrupt.h"

namespace shardfs {
namespace {

constexpr auto kGlanceTime = std::chrono::milliseconds(50);

thread_local const Glance* current_glance = nullptr;

}  // namespace

Glance::Glance(std::function<bool()> is_only_listing)
    : is_only_listing_(std::move(is_only_listing)) {
  current_glance = this;
}

Glance::~Glance() { current_glance = nullptr; }

bool Glance::is_enough() { return current_glance != nullptr && current_glance->is_only_listing_(); }

FilePtr Glance::at(const std::function<FilePtr()>& find) {
  const auto deadline = std::chrono::steady_clock::now() + kGlanceTime;
  const InterruptScope scope([deadline] { return std::chrono::steady_clock::now() > deadline; });
  try {
    return find();
  } catch (const Interrupted&) {
    return nullptr;
  }
}

}  // namespace shardfs
