#include "io/remote/remote_object.h"

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <optional>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "io/remote/digest.h"
#include "io/remote/http/web_url.h"
#include "io/remote/hub/hub.h"
#include "io/remote/s3/s3_client.h"
#include "io/remote/shared_map.h"

namespace shardfs {
namespace {

struct Pins : SharedMap<ObjectPtr> {};

// One attempt. A response that is no success is one that another attempt would get too.
HttpResponse ask_for_range(const std::string& location, uint64_t offset, uint64_t end,
                           HttpRequest request, const RetryPolicy& retries) {
  request.headers["range"] = fmt::format("bytes={}-{}", offset, end - 1);
  HttpResponse response = is_s3_url(location)    ? ask_s3(location, {}, request, retries)
                          : is_hub_url(location) ? ask_hub_file(location, request, retries)
                                                 : ask_web(location, request, retries);
  if (!response.is_success()) Refusal(response).throw_if_passing();
  return response;
}

[[noreturn]] void fail_as_refused(const std::string& location, const HttpResponse& response,
                                  Context& context) {
  fail(EIO, "{}: {}", location,
       is_s3_url(location)    ? s3_refusal_cause(response, context.access())
       : is_hub_url(location) ? hub_refusal_cause(HubName(location), response, context)
                              : web_refusal_cause(location, response, context));
}

// Of the whole object.
std::optional<uint64_t> size_in(const HttpResponse& response) {
  const std::string range = response.header("content-range");
  const auto size =
      parse_integer<int64_t>(response.status == 206 ? range.substr(range.find('/') + 1)
                                                    : response.header("content-length"));
  if (!size || *size < 0) return std::nullopt;
  return *size;
}

// By GET, since a signed URL holds for one method, and a refusal of HEAD gives no cause.
HttpResponse probe_object(const std::string& location, uint64_t length, Context& context) {
  HttpRequest request;
  std::string head;
  request.receive = [&](const HttpResponse&, std::string_view bytes) {
    return (head += bytes).size() <= kEdgeBlockSize;
  };
  RetryPolicy retries(context, location);
  HttpResponse response = retries.run([&] {
    head.clear();
    return ask_for_range(location, 0, length, request, retries);
  });
  if (response.status == 200 || response.header("content-range").starts_with("bytes 0-"))
    response.body = head.substr(0, kEdgeBlockSize);
  return response;
}

// The first pinned location that starts so. Empty if there is none.
std::string pinned_location_at(const std::string& start, Context& context) {
  return context.state<Pins>().with([&](const auto& objects) {
    const auto first = objects.lower_bound(start);
    return first != objects.end() && first->first.starts_with(start) ? first->first : "";
  });
}

bool can_read_a_neighbour(const std::string& location, Context& context) {
  const std::string neighbour = pinned_location_at(std::string(parent_of(location)) + "/", context);
  if (neighbour.empty()) return false;
  const HttpResponse response = probe_object(neighbour, 1, context);
  return response.is_success() || response.status == 416;  // It may be empty.
}

// Web servers make an ETag of the size and the second, and some disks count in steps of 2 s. A
// bucket's follows the contents.
bool is_of_young_file(const std::string& location, const HttpResponse& response) {
  const int64_t now = response.date("date") != 0 ? response.date("date") : ::time(nullptr);
  return !is_s3_url(location) && std::abs(now - response.date("last-modified")) <= 2;
}

std::string key_of_object(const std::string& location, const ObjectVersion& version,
                          Context& context) {
  std::string mark = version.mark();
  // With nothing to tell a version by, no other process may trust what this one fetched.
  if (mark.empty() || version.is_young) mark = random_token();
  const std::string place = is_s3_url(location)    ? aws_endpoint(context)
                            : is_hub_url(location) ? hub_endpoint()
                                                   : web_address(location, context).variant;
  return as_hex(sha256_of(join({location, place, mark, std::to_string(version.size)}, "\n")))
      .substr(0, 32);
}

}  // namespace

std::string ObjectVersion::mark() const {
  return etag.empty() && modified != 0 ? std::to_string(modified) : etag;
}

std::string bare_etag(std::string_view etag) {
  std::string bare(etag.starts_with("W/") ? etag.substr(2) : etag);
  std::erase(bare, '"');
  return bare;
}

RemoteObject::RemoteObject(std::string location, ObjectVersion version, Context& context)
    : context_(context),
      location_(std::move(location)),
      version_(std::move(version)),
      key_(key_of_object(location_, version_, context)),
      identity_(load_little<uint64_t>(sha256_of(key_).data())) {}

uint64_t RemoteObject::check_response(const HttpResponse& response, uint64_t wanted) const {
  const std::string etag = bare_etag(response.header("etag"));
  const bool is_same = etag.empty() || version_.etag.empty()
                           ? response.date("last-modified") == version_.modified
                           : etag == version_.etag;
  // A commit's files never change, and the Hub's storage has its own ETags for them.
  if ((!is_same && !is_hub_url(location_)) || size_in(response) != version_.size)
    fail(EIO, "{}: it has changed on the server since it was opened; mount it again", location_);
  if (response.status == 200) return 0;
  const std::string range = response.header("content-range");
  const size_t start = range.find(' ') + 1;
  const auto first = parse_integer<uint64_t>(range.substr(start, range.find('-') - start));
  if (response.status != 206 || !first || *first > wanted)
    fail(EIO, "{}: the server sends another range than the one asked for", location_);
  return *first;
}

void RemoteObject::fetch(uint64_t offset, uint64_t length, RetryPolicy& retries,
                         const std::function<void(std::string_view)>& receive) const {
  const uint64_t end = offset + length;
  if (offset < version_.head.size()) {
    const std::string_view known = std::string_view(version_.head).substr(offset, length);
    receive(known);
    offset += known.size();
  }
  retries.run([&] {
    if (offset == end) return;
    std::optional<uint64_t> position;
    HttpRequest request;
    request.receive = [&](const HttpResponse& response, std::string_view bytes) {
      if (!position) position = check_response(response, offset);
      const uint64_t skipped =
          std::min<uint64_t>(offset - std::min(*position, offset), bytes.size());
      *position += bytes.size();
      bytes = bytes.substr(skipped, end - offset);
      if (!bytes.empty()) {
        receive(bytes);
        offset += bytes.size();
        retries.note_progress();
      }
      return *position <= end;
    };
    const HttpResponse response = ask_for_range(location_, offset, end, request, retries);
    if (response.status == 404 || response.status == 416) {
      fail(EIO, "{}: it has been removed or changed on the server since it was opened", location_);
    }
    if (!response.is_success()) fail_as_refused(location_, response, context_);
    if (!position) check_response(response, offset);
    if (offset < end) throw TransientFailure("the server's answer is cut short");
  });
}

ObjectPtr find_object(const std::string& location, Context& context, bool is_guess) {
  if (ObjectPtr object = context.state<Pins>().get(location)) return object;
  if (is_hub_url(location)) {
    const auto version = hub_file_version(location, context);
    return version ? pin_object(location, *version, context) : nullptr;
  }
  if (is_s3_url(location) && S3Name(location).key.empty()) return nullptr;
  HttpResponse response = probe_object(location, kEdgeBlockSize, context);
  // Some servers refuse a range that ends past the file, and not only one that starts there.
  if (response.status == 416) response = probe_object(location, 1, context);
  const bool is_empty = response.status == 416;
  if (!response.is_success() && !is_empty) {
    const std::string code = Refusal(response).code;
    if (response.status == 404 && code != "NoSuchBucket") return nullptr;
    const WebAddress address = is_s3_url(location) ? WebAddress() : web_address(location, context);
    const bool has_own_signature = address.has_query && !address.is_borrowed;
    const bool is_archived = code == "InvalidObjectState";
    if (is_guess && response.status == 403 && !has_own_signature && !is_archived &&
        can_read_a_neighbour(location, context))
      return nullptr;
    fail_as_refused(location, response, context);
  }
  const auto size = is_empty ? 0 : size_in(response);
  if (!size)
    fail(EIO, "{}: the server says neither the file's size, nor serves ranges of it", location);
  return pin_object(location,
                    {*size, bare_etag(response.header("etag")), response.date("last-modified"),
                     response.status == 200 && *size > kEdgeBlockSize,
                     is_empty ? "" : response.body, is_of_young_file(location, response)},
                    context);
}

ObjectPtr pin_object(const std::string& location, const ObjectVersion& version, Context& context) {
  auto object = std::make_shared<const RemoteObject>(location, version, context);
  return context.state<Pins>().with(
      [&](auto& objects) { return objects.try_emplace(location, object).first->second; });
}

bool has_pinned_objects(const std::string& start, Context& context) {
  return !pinned_location_at(start, context).empty();
}

void unpin_object(const std::string& location, Context& context) {
  context.state<Pins>().with([&](auto& objects) { objects.erase(location); });
}

}  // namespace shardfs
