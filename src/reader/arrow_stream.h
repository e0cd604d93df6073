#pragma once

#include <cstdint>
#include <functional>

#include "dataset/typed/arrow_batches.h"
#include "reader/opened_view.h"

// As Arrow's C stream interface specifies it, to be copied.
#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE
struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema* out);
  int (*get_next)(ArrowArrayStream*, ArrowArray* out);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};
#endif

namespace shardfs {

// Runs work that may wait, on whichever thread the consumer calls from.
using WaitingRunner = void (*)(const std::function<void()>& work);

// Fills in a stream of the view's rows, with the types of their source.
void export_arrow_stream(const OpenedViewPtr& view, WaitingRunner run, ArrowArrayStream* stream);

}  // namespace shardfs
