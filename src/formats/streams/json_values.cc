#include "formats/streams/json_values.h"

#include <cmath>

#include "base/json.h"

namespace shardfs {

void append_json_value(std::string& out, Type type, const ValueView& value) {
  const auto* real = std::get_if<double>(&value);
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    out += json_text(Json(*text));
  } else if (real != nullptr && !std::isfinite(*real)) {
    out += std::isnan(*real) ? "NaN" : *real < 0 ? "-Infinity" : "Infinity";
  } else {
    const size_t start = out.size();
    append_text(out, type, value);
    if (real != nullptr && out.find_first_of(".e", start) == std::string::npos) out += ".0";
  }
}

}  // namespace shardfs
