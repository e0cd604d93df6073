#pragma once

#include <ctime>
#include <string>

#include "io/remote/http/exchange.h"
#include "io/remote/s3/profile.h"

namespace shardfs {

struct S3Name {
  // Throws unless the URL has a valid bucket.
  explicit S3Name(const std::string& url);

  std::string bucket;
  std::string key;
};

// A request's URL, in the very escapes and order that are signed.
struct S3Address {
  // An empty endpoint is Amazon's for the region.
  S3Address(const S3Name& name, const HttpFields& parameters, const std::string& endpoint,
            const std::string& region);

  std::string url() const;

  std::string scheme;
  std::string host;
  std::string path;
  std::string query;
};

// Adds the headers of AWS Signature Version 4. libcurl can do that too, but before 8.x it gets keys
// with `+`, `=` or spaces wrong. A body that has a Content-MD5 is not hashed again.
void sign_request(HttpRequest& request, const S3Address& address, const AwsKeys& keys,
                  const std::string& region, time_t now);

}  // namespace shardfs
