#include <cmath>
#include <limits>

#include "base/bytes.h"
#include "base/text.h"
#include "harness/expect.h"
#include "harness/memory_dataset.h"
#include "query/select.h"
#include "query/view.h"

namespace shardfs {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<Row> ten_rows() {
  const std::vector<std::string> names = {"a.png", "d/b.png", "",      "x,y", "*",
                                          "1..2",  "100%",    "\"q\"", "猫",  "a.png.txt"};
  const std::vector<double> scores = {0.1, -0.0, 0, NAN, -NAN, kInfinity, -kInfinity, 0.9, 1, -2};
  std::vector<Row> rows;
  for (int64_t i = 0; i < 10; ++i) {
    std::string one;
    append_little(one, static_cast<int32_t>(i / 5));
    rows.push_back(
        {i % 3, names[i], double{static_cast<float>(scores[i])}, INT64_MAX - i, one, "bytes"});
  }
  return rows;
}

class Steps : public testing::Test {
 protected:
  Steps() {
    Schema schema{{{"label", Type::kInt32},
                   {"name", Type::kString},
                   {"score", Type::kFloat32},
                   {"id", Type::kInt64},
                   {"one", Type::kInt32, {1}},
                   {"data", Type::kBytes}}};
    set_ = in_memory(schema, ten_rows());
  }

  std::string kept(std::string_view steps) const {
    std::vector<std::string> names;
    for (const Member member : select(set_, steps).members) {
      names.push_back(member_name(*set_, member).substr(7));
    }
    return join(names, " ");
  }

  DatasetPtr set_;
};

TEST_F(Steps, FilterIntegersExactly) {
  EXPECT_EQ(kept("label=1"), "1 4 7");
  EXPECT_EQ(kept("label=02,1.0"), "1 2 4 5 7 8");
  EXPECT_EQ(kept("label!=0,2"), "1 4 7");
  EXPECT_EQ(kept("label=0.5..1.5"), "1 4 7");
  EXPECT_EQ(kept("label=4294967296"), "");
  EXPECT_EQ(kept("id=9223372036854775806"), "1");
  EXPECT_EQ(kept("id=9223372036854775805.."), "0 1 2");
  EXPECT_EQ(kept("one=1/label=..0"), "6 9");
}

TEST_F(Steps, FilterFloatsAsTheyAreShown) {
  EXPECT_EQ(kept("score=0.1"), "0");
  EXPECT_EQ(kept("score=0.9.."), "5 7 8");
  EXPECT_EQ(kept("score=0"), "1 2");
  EXPECT_EQ(kept("score=-2..-0"), "1 2 9");
  EXPECT_EQ(kept("score=nan"), "3 4");
  EXPECT_EQ(kept("score!=-inf..inf"), "3 4");
  EXPECT_EQ(kept("score=1e60.."), "5");
}

TEST_F(Steps, SplitStringsBeforeDecoding) {
  EXPECT_EQ(kept("name=*.png"), "0 1");
  EXPECT_EQ(kept("name=a*.*t"), "9");
  EXPECT_EQ(kept("name=a.png*g"), "");
  EXPECT_EQ(kept("name=d%2Fb.png,%,猫"), "1 2 8");
  EXPECT_EQ(kept("name=x%2Cy,%2A,100%25"), "3 4 6");
  EXPECT_EQ(kept("name=\"q\",1..2"), "5 7");
  EXPECT_EQ(kept("name!=**"), "");
  EXPECT_EQ(kept("name=%27 OR 1=1 --"), "");
}

TEST_F(Steps, ShuffleAsDocumented) { EXPECT_EQ(kept("@shuffle=7"), "8 1 5 9 0 4 3 2 6 7"); }

TEST_F(Steps, KeepRepeatsDistinct) {
  EXPECT_EQ(kept("@even=4/@rows=8.."), "8 9 0+1 1+1");
  EXPECT_EQ(kept("@head=2/@even=5/@even=3"), "0 1 0+1 1+1 0+2 0+3");
  EXPECT_EQ(kept("@even=4/@rows=11..11/@even=2"), "1+1 1+2");
  EXPECT_EQ(kept("@head=0/@even=3"), "");
}

TEST_F(Steps, MoveWholeGroups) {
  EXPECT_EQ(kept("@rows=1../@group=label"), "1 4 7 2 5 8 3 6 9");
  EXPECT_EQ(kept("@group=label/@part=0of2"), "0 3 6 9 2 5 8");
  EXPECT_EQ(kept("@group=label/@block=1of2"), "2 5 8");
  EXPECT_EQ(kept("@group=label/@group=/@block=1of2"), "4 7 2 5 8");
}

TEST_F(Steps, CarryColumnsAndRoles) {
  EXPECT_EQ(select(set_, "@columns=data,label,data/id=1").columns, (std::vector<size_t>{0, 5}));
  const auto all = View::of_all(std::make_shared<Catalog>(set_));
  EXPECT_EQ(all->settings().roles.label, 0);
  const auto view = all->then("@label=")->then("@weight=score")->then("@bins=4")->then("@head=1");
  EXPECT_FALSE(view->settings().roles.label);
  EXPECT_EQ(view->settings().roles.weight, 2);
  EXPECT_EQ(view->settings().bins, 4);
}

TEST_F(Steps, SayWhyTheyAreMalformed) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"label", "write it like"},
      {"lable=1", "no column 'lable'"},
      {"label=", "a value is missing"},
      {"label=cat", "'cat' is not one"},
      {"label=..", "at least one end"},
      {"score=nan..1", "nan cannot"},
      {"name=a..b", "a range needs numbers"},
      {"name==a", "a filter has one ="},
      {"name!='a'", "no quotes"},
      {"name=[a,b]", "or brackets"},
      {"name=a, b", "no spaces"},
      {"name=a,label=1", "put / between"},
      {"name=a and score > 1", "put / between"},
      {"name=5%", "two hex digits"},
      {"data=1", "data is bytes"},
      {"@tail=1", "no such step"},
      {"@head=-1", "whole number"},
      {"@shuffle=18446744073709551616", "whole number"},
      {"@part=2of2", "from 0 to 1"},
      {"@block=0of0", "from 1 to"},
      {"@part=of2", "whole number"},
      {"@even=65537", "from 1 to 65536"},
      {"@per=label", "write it like"},
      {"@columns=label/@columns=data", "left out 'data'"},
      {"@group=data", "data is bytes"},
      {join(std::vector<std::string>(33, "@head=1"), "/"), "at most 32 steps"}};
  for (const auto& each : cases) EXPECT_ERROR(kept(each.first), each.second) << each.first;
}

TEST_F(Steps, GiveAMemberOneName) {
  set_ = in_memory({{{"n", Type::kInt32}}}, {{0}, {1}, {2}}, {7, 42, 123456789});
  EXPECT_EQ(parse_member_name(*set_, "00000042+3"), (Member{1, 3}));
  EXPECT_EQ(parse_member_name(*set_, "123456789"), (Member{2, 0}));
  for (const char* name :
       {"00000001", "42", "000000042", "00000042+0", "00000042+01", "00000042+", ""}) {
    EXPECT_FALSE(parse_member_name(*set_, name)) << name;
  }
}

TEST(StringPool, NumbersStringsAcrossBlocks) {
  const auto text = [](uint32_t i) {
    return i == 5 ? "" : std::to_string(i) + std::string(i, 'x');
  };
  StringPool pool;
  for (uint32_t i = 0; i < 3000; ++i) ASSERT_EQ(pool.add(text(i)), i);
  for (uint32_t i = 0; i < 3000; ++i) {
    ASSERT_EQ(pool.add(text(i)), i);
    ASSERT_EQ(pool[i], text(i));
  }
  EXPECT_FALSE(pool.find("absent"));
}

}  // namespace
}  // namespace shardfs
