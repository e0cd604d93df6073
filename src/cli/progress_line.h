#pragma once

#include <string_view>

#include "base/progress.h"

// The line at the bottom of a terminal that says what the command is doing. Nothing is drawn unless
// standard error is a terminal, and the command runs in its foreground.
namespace shardfs {

// From now on the line has the stage that the result last heard of, with its count. While no stage
// is under way, it has `task` and a clock, so that no long wait is silent. The result is empty if
// there is nowhere to draw.
Progress show_progress(std::string_view task);

// Erases the line, and ends the thread that draws it, until the next show_progress().
void hide_progress();

}  // namespace shardfs
