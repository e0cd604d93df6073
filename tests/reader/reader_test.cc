#include "shardfs/reader.h"

#include <gtest/gtest.h>

#include "harness/expect.h"
#include "harness/scratch.h"
#include "reader/strides.h"

namespace shardfs {
namespace {

class ReaderOfViews : public testing::Test {
 protected:
  ReaderOfViews() {
    scratch.write("a.csv", "id;note;odd\n0;a;0\n1;b;1\n2;c;0\n");
    scratch.write("b.csv", "id;note;odd\n3;d;1\n4;e;\n5;f;1\n");
  }

  Reader open(const std::string& steps, const ReaderSettings& settings = {}) const {
    return Reader::open({scratch / "a.csv", scratch / "b.csv"}, steps, settings);
  }

  Scratch scratch;
};

TEST_F(ReaderOfViews, TakesSetsStepsAndSettings) {
  const Reader odd = open("odd=1/@columns=note", {{"separator", ";"}});
  ASSERT_EQ(odd.size(), 3U);
  EXPECT_EQ(odd.schema().columns, (std::vector<Column>{{"note", Type::kString}}));
  EXPECT_EQ(odd.row(1), Row{"d"});
  EXPECT_EQ(odd.steps("@rows=2..").value(0, "note"), Value("f"));
  EXPECT_ERROR(odd.value(0, "id"), "id");
  EXPECT_ERROR(odd.row(3), "no sample 3; the view has 3");
  EXPECT_EQ(open("", {{"ignore", "note"}}).schema().columns.size(), 2U);
  EXPECT_ERROR(open("", {{"seperator", ";"}}), "did you mean separator");
}

TEST_F(ReaderOfViews, FindsItsMembersByName) {
  for (const char* steps : {"odd=1/@shuffle=1", "@mix=1/@head=3", "@head=3/@even=2"}) {
    const Reader view = open(steps);
    size_t found = 0;
    for (uint64_t name = 0; name < 7; ++name) {
      const auto position = view.find(name);
      if (!position) continue;
      ++found;
      EXPECT_EQ(view.name_of(*position), name) << steps;
      EXPECT_EQ(view.value(*position, "id"), Value(static_cast<int64_t>(name))) << steps;
    }
    EXPECT_EQ(found, 3U) << steps;
  }
}

TEST_F(ReaderOfViews, VisitsSamplesUntilToldToStop) {
  std::vector<SampleValues> seen;
  open("@rows=3../@columns=id,odd").for_each([&](uint64_t sample, SampleValues& values) {
    seen.push_back(std::move(values));
    return sample < 1;
  });
  EXPECT_EQ(seen,
            (std::vector<SampleValues>{{int64_t{3}, int64_t{1}}, {int64_t{4}, std::nullopt}}));
}

TEST(Strides, AreFoundForEveryWorkerAndCounted) {
  for (const Strides taken : {Strides{5, 1, 1, 1}, Strides{1, 8, 1, 8}, Strides{2, 1, 2, 6},
                              Strides{64, 1, 32, 96}, Strides{3, 4, 16, 128}}) {
    StrideFinder finder;
    const uint64_t known = 4 * taken.run;
    for (uint64_t nth = 0; nth <= known; ++nth) finder.note(taken.at(nth));
    const Strides guess = finder.guess().value_or(Strides());
    for (uint64_t nth = 0; nth < 100; ++nth) {
      EXPECT_EQ(guess.at(nth), taken.at(known + nth));
      EXPECT_EQ(taken.count_below(taken.at(nth)), nth);
      EXPECT_EQ(taken.count_below(taken.at(nth) + 1), nth + 1);
    }
  }
}

TEST(Strides, AreNotSeenInAShuffle) {
  StrideFinder finder;
  for (uint64_t nth = 0; nth < 1000; ++nth) {
    finder.note(nth * nth * nth % 1013);
    EXPECT_FALSE(finder.guess()) << nth;
  }
}

}  // namespace
}  // namespace shardfs
