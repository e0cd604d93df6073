#include "base/fail.h"

#include <system_error>

namespace shardfs {

void fail_system(std::string_view path, std::string_view action, int code) {
  fail(code, "{}: cannot {}: {}", path, action, std::generic_category().message(code));
}

}  // namespace shardfs
