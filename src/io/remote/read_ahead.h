#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

namespace shardfs {

// Finds the runs of reads that follow each other in one file, and says what to fetch for them. It
// stays a fifth of a run's length ahead. So that a run gets up to speed in a few round trips, it
// may borrow more from an allowance for the file, which those that end early use up.
// Where hints say what will be read it keeps to a twentieth, since the runs of a @mix are short
// and what follows them may be another rank's.
class ReadAhead {
 public:
  static constexpr uint64_t kMaxAhead = 32 << 20;
  static constexpr uint64_t kAllowance = 8 << 20;  // A tenth of all that was read adds to it.

  struct Stretch {
    uint64_t start;
    uint64_t end;

    bool operator==(const Stretch&) const = default;
  };

  explicit ReadAhead(uint64_t file_size, uint64_t most_ahead = kMaxAhead)
      : file_size_(file_size), most_ahead_(most_ahead) {}

  void note_unused(Stretch range);
  void note_hint(Stretch range);
  // Returns what is to be fetched besides what earlier calls returned.
  std::vector<Stretch> note_read(Stretch read);

 private:
  struct ReadRun {
    uint64_t length = 0;
    uint64_t end = 0;
    uint64_t fetched_to = 0;
    uint64_t last_use = 0;
  };

  // The first `bytes` of the range that are in use.
  std::vector<Stretch> used_parts(Stretch range, uint64_t bytes) const;
  uint64_t used_bytes(Stretch range) const;
  // How much more than a fifth of its length has been fetched past its end.
  uint64_t borrowed_by(const ReadRun& run) const;
  uint64_t loan_for(const ReadRun& run) const;

  uint64_t file_size_;
  uint64_t most_ahead_;
  std::map<uint64_t, uint64_t> holes_;  // Their starts by their ends. None touches another.
  std::array<ReadRun, 16> runs_;
  uint64_t reads_ = 0;
  uint64_t hinted_bytes_ = 0;  // About how many are yet to be read.
  uint64_t bytes_read_ = 0;
  uint64_t wasted_ = 0;  // What the runs that are forgotten had borrowed.
};

}  // namespace shardfs
