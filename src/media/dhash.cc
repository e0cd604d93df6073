#include "media/dhash.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace shardfs {
namespace {

constexpr size_t kGridSide = 9;
// A step counts from this share of the mean step on. Most steps are near 0, where the least noise
// would decide their sign.
constexpr double kLeastShareOfMean = 0.5;
constexpr double kLeastStep = 1;
// With its brightness, the hash of a picture that has no steps. Photographs set far fewer bits.
constexpr uint64_t kFlatPicture = 0xFFFF'FFFF'FFFF'0000;

using Grid = std::array<std::array<double, kGridSide>, kGridSide>;

// A pixel's share in each of the grid's points along one side. A point averages under a raised
// cosine that reaches to its neighbours: unlike a box, it has no edge for a resize to move.
struct Window {
  size_t first = 0;
  std::vector<float> weights;
};

std::array<Window, kGridSide> windows_along(size_t pixels, double extent) {
  const double reach = extent / (kGridSide + 1);
  std::array<Window, kGridSide> windows;
  for (size_t point = 0; point < kGridSide; ++point) {
    const double centre = reach * static_cast<double>(point + 1);
    const auto share_before = [&](size_t pixel) {
      const double at = std::clamp((static_cast<double>(pixel) - centre) / reach, -1.0, 1.0);
      return (at + std::sin(at * std::numbers::pi) / std::numbers::pi) / 2;
    };
    Window& window = windows[point];
    window.first = static_cast<size_t>(std::max(centre - reach, 0.0));
    const size_t end = std::min(pixels, static_cast<size_t>(std::ceil(centre + reach)));
    double before = share_before(window.first);
    for (size_t pixel = window.first; pixel < end; ++pixel) {
      const double after = share_before(pixel + 1);
      window.weights.push_back(static_cast<float>(after - before));
      before = after;
    }
  }
  return windows;
}

Grid grid_of(const GreyImage& image) {
  const auto across = windows_along(image.columns, image.width);
  const auto down = windows_along(image.rows, image.height);
  Grid grid{};
  std::vector<float> line(image.columns);
  for (size_t y = 0; y < kGridSide; ++y) {
    std::ranges::fill(line, 0.0F);
    const uint8_t* level = &image.levels[down[y].first * image.columns];
    for (const float weight : down[y].weights) {
      for (float& sum : line) sum += weight * static_cast<float>(*level++);
    }
    for (size_t x = 0; x < kGridSide; ++x) {
      grid[y][x] = std::inner_product(across[x].weights.begin(), across[x].weights.end(),
                                      &line[across[x].first], 0.0);
    }
  }
  return grid;
}

Grid turned_upright(const Grid& stored, int orientation) {
  const bool swaps = orientation >= 5;
  const bool mirrors_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool mirrors_y =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Grid upright{};
  for (size_t y = 0; y < kGridSide; ++y) {
    for (size_t x = 0; x < kGridSide; ++x) {
      (swaps ? upright[x][y] : upright[y][x]) =
          stored[mirrors_y ? kGridSide - 1 - y : y][mirrors_x ? kGridSide - 1 - x : x];
    }
  }
  return upright;
}

}  // namespace

uint64_t dhash(const GreyImage& image) {
  const Grid grid = turned_upright(grid_of(image), image.orientation);
  // To the right and downwards in turn, like a chessboard, so that horizons count too.
  std::array<double, 64> steps{};
  double mean = 0;
  for (size_t bit = 0; bit < steps.size(); ++bit) {
    const size_t x = bit % 8;
    const size_t y = bit / 8;
    steps[bit] = grid[y][x] - ((x + y) % 2 == 0 ? grid[y][x + 1] : grid[y + 1][x]);
    mean += std::abs(steps[bit]) / static_cast<double>(steps.size());
  }
  const double least = std::max(mean * kLeastShareOfMean, kLeastStep);
  uint64_t hash = 0;
  for (const double step : steps) hash = hash << 1 | (step > least ? 1 : 0);
  // The offset keeps black, white and mid-grey away from the bounds between levels.
  return hash != 0 ? hash : kFlatPicture | static_cast<uint64_t>((grid[4][4] + 8.5) / 16);
}

std::optional<uint64_t> dhash_of_file(std::string_view file) {
  const DecodedImage decoded = decode_image(file);
  if (decoded.outcome != Decoding::kDone) return std::nullopt;
  return dhash(decoded.image);
}

}  // namespace shardfs
