#include <simdjson.h>

#include "base/text.h"

namespace shardfs {

bool is_utf8(std::string_view text) {
  // Labels and names are mostly ASCII, and too short to repay the call.
  constexpr size_t kShort = 24;
  if (text.size() <= kShort) {
    unsigned char bits = 0;
    for (const char c : text) bits |= static_cast<unsigned char>(c);
    if (bits < 0x80) return true;
  }
  return simdjson::validate_utf8(text.data(), text.size());
}

}  // namespace shardfs
