#pragma once

#include <stdexcept>
#include <string>

namespace shardfs {

// Every failure. what() is one line that names the file and the cause; code() is an errno value.
class Error : public std::runtime_error {
 public:
  Error(int code, const std::string& message) : std::runtime_error(message), code_(code) {}

  int code() const { return code_; }

 private:
  int code_;
};

}  // namespace shardfs
