#pragma once

#include <arrow/memory_pool.h>

namespace shardfs::columnar {

// The system's memory, for pages that are decoded or encoded. It keeps the last few large blocks
// that were freed, since faulting in fresh memory costs more than filling it. Thread-safe.
arrow::MemoryPool* recycling_pool();

}  // namespace shardfs::columnar
