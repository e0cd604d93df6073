#include "base/json.h"

#include <algorithm>
#include <cmath>

#include "base/byte_lanes.h"
#include "base/fail.h"
#include "base/text.h"

namespace shardfs {
namespace {

// The library's own builder has no limits, and takes quadratic time on a wide ordered object.
class BoundedBuilder final : public nlohmann::json_sax<Json> {
 public:
  explicit BoundedBuilder(Json& root) : root_(root) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& text) override {
    // A double keeps 15 digits, unless it is near zero.
    if (text.size() <= 15 && std::isnormal(value)) return add(value);
    return add(Json::binary({text.begin(), text.end()}));
  }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return start(); }
  bool start_array(size_t /*size*/) override { return start(); }

  bool key(std::string& name) override {
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  bool end_object() override {
    Container done = pop();
    std::vector<std::string_view> sorted(done.keys.begin(), done.keys.end());
    std::ranges::sort(sorted);
    if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
      refuse("the JSON key {} appears twice", quote(*twice));
    }
    Json object = Json::object();
    object.get_ref<Json::object_t&>().reserve(done.keys.size());
    for (size_t i = 0; i < done.keys.size(); ++i) {
      add_member(object, std::move(done.keys[i]), std::move(done.values[i]));
    }
    return add(std::move(object));
  }

  bool end_array() override { return add(pop().values); }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view message = error.what();
    refuse("not valid JSON: {}", message.substr(message.find("] ") + 2, 200));
  }

 private:
  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool start() {
    if (open_.size() == kMaxJsonDepth) {
      refuse("JSON nested past the limit of {} levels", kMaxJsonDepth);
    }
    open_.emplace_back();
    return true;
  }

  Container pop() {
    Container done = std::move(open_.back());
    open_.pop_back();
    return done;
  }

  bool add(Json value) {
    if (++count_ > kMaxJsonValues) refuse("JSON past the limit of {} values", kMaxJsonValues);
    if (open_.empty()) {
      root_ = std::move(value);
    } else {
      open_.back().values.push_back(std::move(value));
    }
    return true;
  }

  Json& root_;
  std::vector<Container> open_;
  size_t count_ = 0;
};

bool has_written_number(const Json& value) {
  return value.is_binary() ||
         (value.is_structured() && std::any_of(value.begin(), value.end(), has_written_number));
}

}  // namespace

Json parse_json(std::string_view text) {
  // The library would take it for the end of the text.
  if (text.find('\0') != std::string_view::npos) refuse("not valid JSON: it holds a NUL byte");
  Json root;
  BoundedBuilder builder(root);
  Json::sax_parse(text.data(), text.data() + text.size(), &builder);
  return root;
}

std::string json_text(const Json& value, int indent) {
  if (!has_written_number(value)) {
    return value.dump(indent, ' ', false, Json::error_handler_t::replace);
  }
  if (value.is_binary()) return {value.get_binary().begin(), value.get_binary().end()};
  std::vector<std::string> parts;
  for (const auto& item : value.items()) {
    parts.push_back((value.is_object() ? json_text(item.key()) + ":" : "") +
                    json_text(item.value()));
  }
  return value.is_object() ? "{" + join(parts, ",") + "}" : "[" + join(parts, ",") + "]";
}

void append_json_string(std::string& out, std::string_view text) {
  constexpr std::string_view kShortEscapes = "\"\\\b\f\n\r\t";
  if (!is_utf8(text)) return void(out += json_text(text));
  out += '"';
  size_t done = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    for (; at + sizeof(ByteLanes) < text.size(); at += sizeof(ByteLanes)) {
      const ByteLanes bytes = load_lanes(&text[at]);
      const auto special = (bytes < ' ') | (bytes == '"') | (bytes == '\\');
      if (!has_any(special)) continue;
      at += first_lane(special);
      break;
    }
    const auto c = static_cast<unsigned char>(text[at]);
    if (c >= ' ' && c != '"' && c != '\\') continue;
    out.append(text.substr(done, at - done)).append(1, '\\');
    done = at + 1;
    if (const size_t kind = kShortEscapes.find(text[at]); kind != std::string_view::npos) {
      out += R"("\bfnrt)"[kind];
    } else {
      out += fmt::format("u{:04x}", c);
    }
  }
  out.append(text.substr(done)).append(1, '"');
}

Json& add_member(Json& object, std::string key, Json value) {
  return object.get_ref<Json::object_t&>().emplace_back(std::move(key), std::move(value)).second;
}

const Json& member(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end()) refuse("\"{}\" is missing", key);
  return *found;
}

uint64_t count_member(const Json& object, const char* key) {
  const Json& value = member(object, key);
  if (!value.is_number_unsigned()) refuse("\"{}\" is not a whole number of 0 or more", key);
  return value.get<uint64_t>();
}

const std::string& text_member(const Json& object, const char* key) {
  const Json& value = member(object, key);
  if (!value.is_string()) refuse("\"{}\" is not a string", key);
  return value.get_ref<const std::string&>();
}

const Json& list_member(const Json& object, const char* key) {
  const Json& value = member(object, key);
  if (!value.is_array() && !value.is_null()) refuse("\"{}\" is not a list", key);
  return value;
}

std::vector<std::string> text_list_member(const Json& object, const char* key) {
  std::vector<std::string> texts;
  for (const Json& item : list_member(object, key)) {
    if (!item.is_string()) refuse("\"{}\" is not a list of strings", key);
    texts.push_back(item.get<std::string>());
  }
  return texts;
}

std::string escaped_for_yaml(std::string_view json) {
  std::string text;
  while (!json.empty()) {
    const auto byte = [&](size_t at) { return static_cast<unsigned char>(json[at]); };
    const size_t length = byte(0) < 0x80 ? 1 : byte(0) < 0xe0 ? 2 : byte(0) < 0xf0 ? 3 : 4;
    uint32_t code = length == 1 ? byte(0) : byte(0) & (0x7fU >> length);
    for (size_t i = 1; i < length; ++i) code = code << 6 | (byte(i) & 0x3f);
    const bool is_special = (code >= 0x7f && code <= 0xa0) || code == 0x2028 || code == 0x2029 ||
                            code == 0xfeff || code == 0xfffe || code == 0xffff;
    text += is_special ? fmt::format("\\u{:04x}", code) : std::string(json.substr(0, length));
    json.remove_prefix(length);
  }
  return text;
}

}  // namespace shardfs
