#pragma once

#include <pthread.h>

#include <csignal>
#include <mutex>
#include <set>

namespace shardfs {

// A thread that is started while this lives leaves all signals to the program's own threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// The process's objects of one type, for what concerns them all, such as a fork. Thread-safe.
template <typename T>
class LiveObjects {
 public:
  static void add(T* object) {
    const std::lock_guard lock(instance().mutex_);
    instance().all_.insert(object);
  }

  // No for_each runs while the result lives.
  static std::unique_lock<std::mutex> remove(T* object) {
    std::unique_lock lock(instance().mutex_);
    instance().all_.erase(object);
    return lock;
  }

  // `visit` must not add or remove any.
  template <typename Visit>
  static void for_each(const Visit& visit) {
    const std::lock_guard lock(instance().mutex_);
    for (T* object : instance().all_) visit(*object);
  }

 private:
  // It is never destroyed, as the exit's handlers use it.
  static LiveObjects& instance() {
    static auto* const objects = new LiveObjects;
    return *objects;
  }

  std::mutex mutex_;
  std::set<T*> all_;
};

}  // namespace shardfs
