#pragma once

#include <functional>

namespace shardfs::python {

// Runs the work without the GIL, which the caller holds. If it waits, Python's signal handlers run
// meanwhile, and what one of them raises is thrown.
void without_gil(const std::function<void()>& work);

// The same for a caller that may not hold the GIL and cannot pass on an exception of Python's. It
// throws Interrupted, and KeyboardInterrupt is raised when Python next runs.
void heeding_signals(const std::function<void()>& work);

template <typename Work>
auto result_without_gil(const Work& work) {
  decltype(work()) result{};
  without_gil([&] { result = work(); });
  return result;
}

}  // namespace shardfs::python
