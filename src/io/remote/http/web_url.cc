#include "io/remote/http/web_url.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/text.h"
#include "io/remote/shared_map.h"

namespace shardfs {
namespace {

constexpr uint64_t kMaxTokenSize = 64 << 10;
// Undoing their escapes would change how a URL divides.
constexpr std::string_view kUrlDelimiters = "/?#%";
// The parameters with which CloudFront, Azure and older S3 admit a request that is signed.
constexpr auto kAdmittingParameters =
    std::to_array<std::string_view>({"awsaccesskeyid", "expires", "googleaccessid", "key-pair-id",
                                     "policy", "se", "sig", "signature", "ske", "skt", "st"});

struct UrlParts {
  explicit UrlParts(std::string_view url) {
    url = url.substr(0, url.find('#'));
    const auto take = [&](size_t length) {
      const std::string_view taken = url.substr(0, length);
      url.remove_prefix(taken.size());
      return taken;
    };
    scheme = lower_case(take(url.find("://") + 3));
    user = take(url.substr(0, url.find_first_of("/?")).rfind('@') + 1);
    host = take(url.find_first_of("/?"));
    path = take(url.find('?'));
    query = url;
  }

  std::string scheme;      // With ://.
  std::string_view user;   // With its @.
  std::string_view host;   // With the port.
  std::string_view path;   // With its first slash.
  std::string_view query;  // With its question mark.
};

// A percent sign that starts no escape is taken for itself.
std::string readable_path(std::string_view path) {
  std::string out;
  for (size_t at = 0; at < path.size(); ++at) {
    const auto byte = path[at] == '%' ? percent_decode(path.substr(at, 3)) : std::nullopt;
    if (!byte) {
      out += path[at] == '%' ? "%25" : path.substr(at, 1);
      continue;
    }
    out += kUrlDelimiters.find(*byte) != std::string_view::npos || is_control(byte->front())
               ? path.substr(at, 3)
               : *byte;
    at += 2;
  }
  return out;
}

// All that may choose the content: a server may give each user, or each token, another file.
std::string variant_of(const UrlParts& url) {
  const auto name_of = [](std::string_view parameter) {
    return lower_case(parameter.substr(0, parameter.find('=')));
  };
  const auto parameters = split(url.query.substr(url.query.empty() ? 0 : 1), '&');
  const bool is_signed = std::ranges::any_of(parameters, [&](std::string_view parameter) {
    return name_of(parameter) == "sig" || name_of(parameter) == "signature";
  });
  std::string variant(url.user.substr(0, url.user.find(':')));
  for (const std::string_view parameter : parameters) {
    const std::string name = name_of(parameter);
    const bool only_admits = name.starts_with("x-amz-") || name.starts_with("x-goog-") ||
                             (is_signed && std::ranges::count(kAdmittingParameters, name) > 0);
    if (!name.empty() && !only_admits) variant.append(parameter) += '&';
  }
  return variant;
}

// URLs as they were typed, by their locations and by the folders of those.
struct SecretUrls {
  SharedMap<std::string> by_location;
  SharedMap<std::string> by_folder;
};

struct BearerToken {
  std::mutex mutex;
  std::string text;
};

// Where each location led the last time.
struct KnownRedirects : SharedMap<std::string> {};

// Whether each origin goes without the token.
struct WithheldOrigins : SharedMap<bool> {};

// A file is read again when the server has refused what it held. A pipe can be read only once.
std::string bearer_token(Context& context, std::string_view refused = "") {
  const std::string& path = context.access().token_file;
  if (path.empty()) return "";
  auto& [mutex, token] = context.state<BearerToken>();
  const std::lock_guard lock(mutex);
  if (token.empty() || (token == refused && is_local_file(path))) {
    std::string text;
    try {
      text = File::open(path, O_RDONLY).read_stream(kMaxTokenSize);
    } catch (const Error& error) {
      fail(EIO, "token_file: {}", error.what());  // ENOENT would say that the set is missing.
    }
    token = trim(without_bom(text));
    if (token.empty()) fail(EIO, "{}: the token file is empty", path);
  }
  return token;
}

}  // namespace

std::string url_encode(std::string_view text, std::string_view kept) {
  std::string out;
  for (const char c : text) {
    if (is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' || c == '.' ||
        c == '_' || c == '~' || kept.find(c) != std::string_view::npos) {
      out += c;
    } else {
      out += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return out;
}

std::string origin_of(std::string_view url) {
  const UrlParts parts(url);
  return parts.scheme + lower_case(parts.host);
}

bool is_private_line(const std::string& origin) {
  if (origin.starts_with("https://")) return true;
  std::string host = origin.substr(origin.find("://") + 3);
  if (host.starts_with("[::1]")) return true;
  host = host.substr(0, host.find(':'));
  in_addr address{};
  return host == "localhost" ||
         (host.starts_with("127.") && ::inet_pton(AF_INET, host.c_str(), &address) == 1);
}

std::string web_location(std::string_view as_typed, Context& context) {
  const UrlParts parts(as_typed);
  std::string location = fmt::format("{}{}{}", parts.scheme, parts.host, readable_path(parts.path));
  if (parts.user.empty() && parts.query.empty()) return location;
  while (location.ends_with('/')) location.pop_back();
  // download?id=1 and download?id=2 are two files.
  const std::string known = context.state<SecretUrls>().by_location.get(location);
  const std::string variant = variant_of(parts);
  if (!known.empty() && variant_of(UrlParts(known)) != variant)
    location += "~" + hash_text(variant);
  add_secret_url(location, std::string(as_typed), context);
  return location;
}

void blot_out_secrets(std::span<char> text) {
  const std::string_view whole(text.data(), text.size());
  const size_t start =
      std::min(lower_case(whole).find("http://"), lower_case(whole).find("https://"));
  if (start == std::string::npos) return;
  const UrlParts parts(whole.substr(start));
  const auto blot_out = [&](std::string_view part) {
    std::ranges::fill(text.subspan(part.data() - whole.data(), part.size()), '*');
  };
  if (!parts.user.empty()) blot_out(parts.user.substr(0, parts.user.size() - 1));
  if (!parts.query.empty()) blot_out(parts.query.substr(1));
}

WebAddress web_address(const std::string& location, Context& context) {
  auto& urls = context.state<SecretUrls>();
  // What was typed goes out as it is, since a signature may cover its very escapes.
  constexpr std::string_view kAsTyped = "!$%&'()*+,/:;=?@[]";
  const std::string folder(parent_of(location));
  std::string typed = urls.by_location.get(location);
  const bool is_own = !typed.empty();
  if (typed.empty()) typed = urls.by_folder.get(folder);
  if (typed.empty()) typed = urls.by_location.get(folder);
  const UrlParts parts(typed.empty() ? location : typed);
  const std::string path =
      is_own ? url_encode(parts.path, kAsTyped) : url_encode(UrlParts(location).path, "/%:@,=");
  return {fmt::format("{}{}{}{}{}", parts.scheme, parts.user, parts.host, path,
                      url_encode(parts.query, kAsTyped)),
          variant_of(parts), !parts.query.empty(), !is_own && !typed.empty()};
}

std::map<std::string, std::string> secret_urls(Context& context) {
  return context.state<SecretUrls>().by_location.with([](const auto& all) { return all; });
}

void add_secret_url(const std::string& location, const std::string& as_typed, Context& context) {
  context.state<SecretUrls>().by_location.put(location, as_typed);
  context.state<SecretUrls>().by_folder.put(std::string(parent_of(location)), as_typed);
}

void withhold_token(const std::string& origin, bool is_withheld, Context& context) {
  context.state<WithheldOrigins>().put(origin, is_withheld);
}

HttpResponse ask_web(const std::string& location, const HttpRequest& request,
                     const RetryPolicy& retries) {
  Context& context = retries.context();
  auto& redirects = context.state<KnownRedirects>();
  const std::string origin = origin_of(location);
  const bool is_withheld = context.state<WithheldOrigins>().get(origin);
  std::string token = is_withheld ? "" : bearer_token(context);
  if (!token.empty() && !is_private_line(origin))
    refuse("{}: token_file is not sent over plain http; use https", location);
  const auto ask = [&](const std::string& url) {
    HttpRequest sent = request;
    if (!token.empty() && origin_of(url) == origin)
      sent.headers["authorization"] = "Bearer " + token;
    return http_exchange(url, sent, retries);
  };

  // That saves a round trip, until the target expires or fails.
  if (const std::string target = redirects.get(location); !target.empty()) {
    try {
      if (HttpResponse response = ask(target); response.is_success()) return response;
    } catch (const TransientFailure&) {
      redirects.put(location, "");
      throw;
    }
    redirects.put(location, "");
  }
  const std::string url = web_address(location, context).url;
  HttpResponse response = follow_redirects(ask(url), retries, ask);
  if (response.status == 401 && !is_withheld && bearer_token(context, token) != token) {
    token = bearer_token(context);
    response = follow_redirects(ask(url), retries, ask);
  }
  if (response.is_success() && response.url != url) redirects.put(location, response.url);
  return response;
}

std::string web_refusal_cause(const std::string& location, const HttpResponse& response,
                              Context& context) {
  const Refusal refusal(response);
  const WebAddress address = web_address(location, context);
  const int status = response.status;
  if (address.has_query && refusal.has_expired())
    return fmt::format("the signed URL has expired (HTTP {}); mount with a new one", status);
  if (address.has_query && (status == 400 || status == 401 || status == 403 || status == 410)) {
    return fmt::format("{} (HTTP {})",
                       address.is_borrowed
                           ? "its neighbour's signed URL has expired, or does not hold for it"
                           : "the signed URL has expired, or is wrong",
                       status);
  }
  if (status != 401 && status != 403) return refusal.cause();
  if (context.state<WithheldOrigins>().get(origin_of(location))) {
    return refusal.cause() +
           "; only a fork names this server, so it gets no token or signed URL until you name it "
           "with --base URL, or -o base=URL";
  }
  return refusal.cause() + (context.access().token_file.empty()
                                ? "; token_file gives a bearer token"
                                : "; the token in token_file is not accepted");
}

}  // namespace shardfs
