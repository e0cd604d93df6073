#include "io/remote/http/exchange.h"

#include <curl/curl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/system/forking.h"
#include "base/system/installation.h"
#include "base/system/late_library.h"
#include "base/text.h"

// As macros, which only count their arguments, they could not follow a dot.
#undef curl_easy_getinfo
#undef curl_easy_setopt

namespace shardfs {
namespace {

constexpr size_t kMaxKeptBody = 16 << 20;
constexpr size_t kMaxResponseHeaders = 1000;
constexpr size_t kMaxIdleConnections = 64;
constexpr int kMaxRedirects = 10;
constexpr Seconds kWaitAfterInterrupt(3);

struct Libcurl {
  LateLibrary library{{"libcurl.so.4", "libcurl-gnutls.so.4"}, "reaching a server"};
  SHARDFS_LATE_FUNCTION(curl_easy_cleanup);
  SHARDFS_LATE_FUNCTION(curl_easy_getinfo);
  SHARDFS_LATE_FUNCTION(curl_easy_init);
  SHARDFS_LATE_FUNCTION(curl_easy_setopt);
  SHARDFS_LATE_FUNCTION(curl_easy_strerror);
  SHARDFS_LATE_FUNCTION(curl_getdate);
  SHARDFS_LATE_FUNCTION(curl_global_init);
  SHARDFS_LATE_FUNCTION(curl_multi_add_handle);
  SHARDFS_LATE_FUNCTION(curl_multi_cleanup);
  SHARDFS_LATE_FUNCTION(curl_multi_info_read);
  SHARDFS_LATE_FUNCTION(curl_multi_init);
  SHARDFS_LATE_FUNCTION(curl_multi_perform);
  SHARDFS_LATE_FUNCTION(curl_multi_poll);
  SHARDFS_LATE_FUNCTION(curl_multi_remove_handle);
  SHARDFS_LATE_FUNCTION(curl_slist_append);
  SHARDFS_LATE_FUNCTION(curl_slist_free_all);
  SHARDFS_LATE_FUNCTION(curl_version_info);
};

const Libcurl& libcurl() {
  static const Libcurl loaded;
  return loaded;
}

struct CurlCleanup {
  void operator()(CURL* handle) const { libcurl().curl_easy_cleanup(handle); }
  void operator()(curl_slist* list) const { libcurl().curl_slist_free_all(list); }
};
struct CurlMultiCleanup {
  void operator()(CURLM* handle) const { libcurl().curl_multi_cleanup(handle); }
};
// A multi handle keeps its connections, and lets its one transfer be waited for in slices.
using Connection = std::unique_ptr<CURLM, CurlMultiCleanup>;

// The system's bundle of authorities, or else Python's. Empty if there is neither.
std::string other_authority_file() {
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (stat_path(path)) return path;
  }
  const std::string certifi = python_package("certifi");
  return certifi.empty() ? "" : join_path(certifi, "cacert.pem");
}

// Connections are descriptors, and carry no credentials, so all contexts share them.
class ConnectionPool {
 public:
  static ConnectionPool& instance() {
    static auto* const pool = new ConnectionPool;
    return *pool;
  }

  Connection take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return Connection(libcurl().curl_multi_init());
    Connection connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  void give_back(Connection connection) {
    const std::lock_guard lock(mutex_);
    if (idle_.size() < kMaxIdleConnections) idle_.push_back(std::move(connection));
  }

  void set_trust(CURL* transfer) const {
    if (!authority_folder_.empty())
      libcurl().curl_easy_setopt(transfer, CURLOPT_CAPATH, authority_folder_.c_str());
    if (!authority_file_.empty()) {
      libcurl().curl_easy_setopt(transfer, CURLOPT_CAINFO, authority_file_.c_str());
    } else if (has_system_folder_ && authority_folder_.empty()) {
      // It has the same authorities as the system's bundle, which each connection would parse.
      libcurl().curl_easy_setopt(transfer, CURLOPT_CAINFO, nullptr);
    }
  }

 private:
  ConnectionPool() {
    libcurl().curl_global_init(CURL_GLOBAL_DEFAULT);
    for (const char* variable : kTrustVariables) {
      std::string& path =
          std::string_view(variable).ends_with("DIR") ? authority_folder_ : authority_file_;
      const std::string value = environment_value(variable);
      if (path.empty() && !value.empty()) path = absolute_path(value);
    }
    const curl_version_info_data* built_in = libcurl().curl_version_info(CURLVERSION_NOW);
    has_system_folder_ = built_in->capath != nullptr && stat_path(built_in->capath).has_value();
    // The libcurl of a wheel knows only the places of the system that it was built on.
    const bool is_foreign = built_in->cainfo != nullptr && !stat_path(built_in->cainfo);
    if (is_foreign && authority_file_.empty()) authority_file_ = other_authority_file();
    // Two processes must not talk on one connection.
    static constexpr auto kUnlock = [] { instance().mutex_.unlock(); };
    static constexpr auto kLockEmpty = [] {
      instance().mutex_.lock();
      instance().idle_.clear();
    };
    static constexpr ForkHandlers kHandlers = {kLockEmpty, kUnlock, kUnlock};
    at_fork(ForkStage::kConnections, kHandlers);
  }

  std::string authority_file_;
  std::string authority_folder_;
  bool has_system_folder_ = false;
  std::mutex mutex_;
  std::vector<Connection> idle_;
};

// Otherwise the kernel takes megabytes at once, and a slow line that is still sending them looks
// like a silent server.
int limit_unsent_bytes(void* /*unused*/, curl_socket_t socket, curlsocktype /*purpose*/) {
  constexpr int kMostUnsent = 128 << 10;
  ::setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kMostUnsent, sizeof kMostUnsent);
  return CURL_SOCKOPT_OK;
}

class Transfer {
 public:
  Transfer(const std::string& url, const HttpRequest& request, const RetryPolicy& retries)
      : request_(request), retries_(retries) {
    if (!connection_ || !easy_) throw std::bad_alloc();
    response_.url = url;
    response_.is_read = request.method == "GET" || request.method == "HEAD";
    configure();
    libcurl().curl_multi_add_handle(connection_.get(), easy_.get());
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { libcurl().curl_multi_remove_handle(connection_.get(), easy_.get()); }

  HttpResponse run() {
    CURLcode code = CURLE_OK;
    try {
      code = wait_for_end();
    } catch (const Interrupted&) {
      if (may_yet_take_effect()) let_server_finish();
      throw;
    }
    if (failure_) std::rethrow_exception(failure_);
    if (code != CURLE_OK && !has_enough_) explain(code);
    if (const char* redirect = info<char*>(CURLINFO_REDIRECT_URL)) response_.redirect = redirect;
    libcurl().curl_multi_remove_handle(connection_.get(), easy_.get());
    ConnectionPool::instance().give_back(std::move(connection_));
    return std::move(response_);
  }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    libcurl().curl_easy_setopt(easy_.get(), option, value);
  }

  template <typename Value>
  Value info(CURLINFO what) const {
    Value value{};
    libcurl().curl_easy_getinfo(easy_.get(), what, &value);
    return value;
  }

  void add_header(const std::string& line) {
    curl_slist* longer = libcurl().curl_slist_append(headers_.get(), line.c_str());
    if (longer == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(longer);
  }

  void configure() {
    for (const auto& [name, value] : request_.headers) {
      if (std::ranges::any_of(value, is_control))
        refuse("{}: a key or token has a line break or a control character", retries_.location());
      add_header(fmt::format("{}: {}", name, value));
    }
    add_header("Accept-Encoding: identity");
    add_header("Expect:");
    if (request_.method == "PUT" || request_.method == "POST") {
      add_header("Content-Type: application/octet-stream");
      set(CURLOPT_POSTFIELDSIZE_LARGE, curl_off_t(request_.body.size()));
      set(CURLOPT_POSTFIELDS, request_.body.empty() ? "" : request_.body.data());
    }
    // On a kept connection that is cut, libcurl sends a request again without telling anyone.
    if (request_.method == "POST") set(CURLOPT_FRESH_CONNECT, 1L);
    if (request_.method == "HEAD") set(CURLOPT_NOBODY, 1L);
    set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    set(CURLOPT_URL, response_.url.c_str());
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, "shardfs/" SHARDFS_VERSION);
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_PATH_AS_IS, 1L);  // A key may have `..` in it.
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_SOCKOPTFUNCTION, &limit_unsent_bytes);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_BUFFERSIZE, 256L << 10);
    set(CURLOPT_ERRORBUFFER, complaint_.data());
    set(CURLOPT_HEADERFUNCTION, &hand_over<&Transfer::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &hand_over<&Transfer::take_body>);
    set(CURLOPT_WRITEDATA, this);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    // An interrupt does not wait for a name server.
    set(CURLOPT_QUICK_EXIT, 1L);
#endif
    ConnectionPool::instance().set_trust(easy_.get());
  }

  // No exception may pass through libcurl.
  template <void (Transfer::*kTake)(std::string_view)>
  static size_t hand_over(char* bytes, size_t size, size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      (transfer.*kTake)({bytes, size * count});
    } catch (...) {
      transfer.failure_ = std::current_exception();
    }
    transfer.last_heard_ = WaitClock::now();
    return transfer.failure_ || transfer.has_enough_ ? 0 : size * count;
  }

  void take_header(std::string_view line) {
    if (++header_count_ > kMaxResponseHeaders)
      throw TransientFailure("the server sends endless headers");
    if (line.starts_with("HTTP/")) {
      response_.headers.clear();
      response_.status = parse_integer<int>(line.substr(line.find(' ') + 1, 3)).value_or(0);
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      response_.headers[lower_case(line.substr(0, colon))] = trim(line.substr(colon + 1));
      // rclone answers a range with 200, and that part must not be taken for the whole file.
      if (response_.status == 200 && request_.headers.contains("range") &&
          response_.headers.contains("content-range")) {
        response_.status = 206;
      }
    }
  }

  void take_body(std::string_view bytes) {
    if (response_.is_success() && request_.receive) {
      has_enough_ = !request_.receive(response_, bytes);
    } else if (response_.body.size() < kMaxKeptBody) {
      response_.body += bytes;
    } else {
      fail(EIO, "{}: the server's answer is longer than {}", retries_.location(),
           size_text(kMaxKeptBody));
    }
  }

  CURLcode wait_for_end() {
    const Seconds silence_limit = retries_.silence_limit();
    for (curl_off_t sent = 0;;) {
      check_still_wanted(retries_.context());
      int count = 0;
      if (libcurl().curl_multi_perform(connection_.get(), &count) != CURLM_OK)
        return CURLE_FAILED_INIT;
      if (const CURLMsg* end = libcurl().curl_multi_info_read(connection_.get(), &count))
        return end->data.result;
      const auto sent_before = std::exchange(sent, info<curl_off_t>(CURLINFO_SIZE_UPLOAD_T));
      if (const auto now = WaitClock::now(); sent != sent_before)
        retries_.note_sending(now - std::exchange(last_heard_, now));
      if (WaitClock::now() - last_heard_ > silence_limit) {
        throw TransientFailure(response_.status == 0 ? "the server does not answer"
                                                     : "the server's answer stalled");
      }
      libcurl().curl_multi_poll(connection_.get(), nullptr, 0, kWaitSlice.count(), nullptr);
    }
  }

  bool may_yet_take_effect() const {
    return !response_.is_read && info<long>(CURLINFO_REQUEST_SIZE) > 0 &&
           std::cmp_equal(info<curl_off_t>(CURLINFO_SIZE_UPLOAD_T), request_.body.size());
  }

  // Hanging up does not call off a request that is sent, so it could land after the cleaning up.
  void let_server_finish() {
    const auto end = WaitClock::now() + kWaitAfterInterrupt;
    for (int running = 1; WaitClock::now() < end;) {
      if (libcurl().curl_multi_perform(connection_.get(), &running) != CURLM_OK || running == 0)
        return;
      libcurl().curl_multi_poll(connection_.get(), nullptr, 0, kWaitSlice.count(), nullptr);
    }
  }

  // libcurl's longer complaint is shown only where it is known to name no more than a host.
  [[noreturn]] void explain(CURLcode code) const {
    const std::string& location = retries_.location();
    const auto system_code = static_cast<int>(info<long>(CURLINFO_OS_ERRNO));
    switch (code) {
      case CURLE_PEER_FAILED_VERIFICATION:
        fail(EIO, "{}: the server's certificate is not trusted ({}); SSL_CERT_FILE names others",
             location, complaint_.data());
      case CURLE_SSL_CACERT_BADFILE:
        fail(EIO, "{}: cannot load the trusted certificates: {}", location, complaint_.data());
      case CURLE_URL_MALFORMAT:
      case CURLE_UNSUPPORTED_PROTOCOL:
        fail(EIO, "{}: not a valid URL, or the server does not speak HTTP", location);
      case CURLE_COULDNT_CONNECT:
        throw TransientFailure(
            fmt::format("cannot connect: {}", std::generic_category().message(system_code)));
      case CURLE_COULDNT_RESOLVE_HOST:
      case CURLE_SSL_CONNECT_ERROR:
        throw TransientFailure(complaint_.data());
      case CURLE_PARTIAL_FILE:
      case CURLE_GOT_NOTHING:
      case CURLE_RECV_ERROR:
      case CURLE_SEND_ERROR:
        throw TransientFailure("the connection was cut");
      default:
        throw TransientFailure(libcurl().curl_easy_strerror(code));
    }
  }

  const HttpRequest& request_;
  const RetryPolicy& retries_;
  HttpResponse response_;
  std::array<char, CURL_ERROR_SIZE> complaint_ = {};
  std::unique_ptr<curl_slist, CurlCleanup> headers_;
  Connection connection_ = ConnectionPool::instance().take();
  std::unique_ptr<CURL, CurlCleanup> easy_{libcurl().curl_easy_init()};
  WaitClock::time_point last_heard_ = WaitClock::now();
  size_t header_count_ = 0;
  bool has_enough_ = false;
  std::exception_ptr failure_;
};

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

int64_t HttpResponse::date(const std::string& name) const {
  return std::max<int64_t>(libcurl().curl_getdate(header(name).c_str(), nullptr), 0);
}

HttpResponse http_exchange(const std::string& url, const HttpRequest& request,
                           const RetryPolicy& retries) {
  return Transfer(url, request, retries).run();
}

void require_safe_redirect(const HttpResponse& response, const RetryPolicy& retries) {
  const std::string target = lower_case(response.redirect);
  const bool is_plain = lower_case(response.url).starts_with("http://");
  if (!target.starts_with("https://") && !(is_plain && target.starts_with("http://")))
    fail(EIO, "{}: the server redirects to a URL that is not https", retries.location());
}

HttpResponse follow_redirects(HttpResponse response, const RetryPolicy& retries,
                              const std::function<HttpResponse(const std::string&)>& ask) {
  for (int count = 0; !response.redirect.empty(); ++count) {
    if (count == kMaxRedirects) fail(EIO, "{}: the server redirects endlessly", retries.location());
    require_safe_redirect(response, retries);
    response = ask(response.redirect);
  }
  return response;
}

}  // namespace shardfs
