#include <fmt/format.h>
#include <pugixml.hpp>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <ctime>

#include "base/text.h"
#include "io/remote/http/exchange.h"

namespace shardfs {
namespace {

constexpr auto kRefusalCauses = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"AccessDenied", "access denied"},
    {"AuthorizationHeaderMalformed", "the region or the form of the access key is wrong"},
    {"InvalidAccessKeyId", "the server does not know the access key"},
    {"InvalidObjectState", "the object is archived, and has to be restored first"},
    {"InvalidToken", "the session token is wrong"},
    {"InvalidTokenId", "the session token is wrong"},
    {"NoSuchBucket", "no such bucket"},
    {"NoSuchUpload", "another program has ended the upload"},
    {"PermanentRedirect", "the bucket is in another region, or at another endpoint"},
    {"SignatureDoesNotMatch", "the signature does not match: the secret key is wrong"},
});

std::string_view cause_of_status(int status) {
  if (status > 200 && status < 300) return "the server answers without the data, as a firewall may";
  if (status == 401) return "the server wants a valid token or password";
  if (status == 403) return "access denied";
  if (status == 404 || status == 410) return "no such file";
  if (status == 429) return "the server asks for fewer requests";
  return status >= 500 || status == 200 ? "the server is failing or busy"
                                        : "the server refuses the request";
}

Seconds asked_wait(const HttpResponse& response) {
  const auto seconds = parse_integer<uint32_t>(response.header("retry-after"));
  if (seconds) return Seconds(*seconds);
  return Seconds(std::max<int64_t>(response.date("retry-after") - std::time(nullptr), 0));
}

// The header is a list of quotas such as `"api";r=0;t=55`, where r requests remain for t seconds.
std::optional<Seconds> time_to_new_quota(const HttpResponse& response) {
  if (response.status != 429) return std::nullopt;
  std::string quotas = response.header("ratelimit");
  std::erase(quotas, ' ');
  std::optional<Seconds> longest;
  for (const std::string_view quota : split(quotas, ',')) {
    const std::vector<std::string_view> parameters = split(quota, ';');
    if (std::ranges::count(parameters, "r=0") == 0) continue;
    for (const std::string_view parameter : parameters) {
      const auto seconds =
          parameter.starts_with("t=") ? parse_integer<uint32_t>(parameter.substr(2)) : std::nullopt;
      if (seconds) longest = std::max(longest.value_or(Seconds()), Seconds(*seconds));
    }
  }
  return longest;
}

}  // namespace

Refusal::Refusal(const HttpResponse& response)
    : status(response.status),
      region(response.header("x-amz-bucket-region")),
      retry_after(asked_wait(response)),
      quota_renews_in(time_to_new_quota(response)),
      server_time(response.date("date")) {
  pugi::xml_document document;
  document.load_buffer(response.body.data(), response.body.size());
  const pugi::xml_node error = document.child("Error");
  code = error.child_value("Code");
  if (code.size() > 64 ||
      !std::ranges::all_of(code, [](unsigned char c) { return std::isalnum(c); }))
    code.clear();
  message = error.child_value("Message");
  if (region.empty()) region = error.child_value("Region");
}

void Refusal::throw_if_passing() const {
  // The server has rounded the time down.
  if (quota_renews_in) throw QuotaUsedUp(cause(), *quota_renews_in + Seconds(1));
  // Some servers, such as GitHub's, give a rate limit as a denial that says when it ends.
  const bool is_denied_for_now = status == 403 && retry_after > Seconds();
  if (is_denied_for_now || (status >= 500 && status != 501) || status == 429 || status == 408 ||
      code == "RequestTimeout" || code == "SlowDown" || code == "InternalError" ||
      code == "ServiceUnavailable" || code.starts_with("Throttl") ||
      code == "RequestLimitExceeded" || code == "BadDigest") {
    throw TransientFailure(cause(), retry_after);
  }
}

bool Refusal::has_expired() const {
  return code == "ExpiredToken" || lower_case(message).find("expired") != std::string::npos;
}

std::string Refusal::cause() const {
  std::string text(cause_of_status(status));
  for (const auto& [known, meaning] : kRefusalCauses) {
    if (known == code) text = meaning;
  }
  if (has_expired()) text = "the credentials have expired";
  if (code == "RequestTimeTooSkewed") {
    text = "this machine's clock is too far from the server's";
    if (server_time != 0)
      text += fmt::format(", by {} seconds", std::abs(server_time - std::time(nullptr)));
  }
  return fmt::format("{} (HTTP {}{}{})", text, status, code.empty() ? "" : " ", code);
}

}  // namespace shardfs
