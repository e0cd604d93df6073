#include "formats/open_dataset.h"

#include <gtest/gtest.h>

#include "harness/converted.h"
#include "harness/expect.h"
#include "harness/make_set.h"
#include "harness/memory_dataset.h"
#include "harness/scratch.h"
#include "shardfs/reader.h"

namespace shardfs {
namespace {

class Opening : public testing::Test {
 protected:
  static Schema schema() { return {{{"id", Type::kInt64}, {"note", Type::kString}}}; }
  static std::vector<Row> rows() { return {{int64_t{7}, "a"}, {int64_t{8}, "b"}}; }

  // Returns the path of its only shard. The second sample has no note.
  std::string make_converted(std::string_view format) const {
    const MemoryDataset source(schema(), rows(), {}, {{1, 1}});
    return converted(source, scratch / format, format, 1)->shard_facts().at(0).path;
  }

  static std::string_view format_at(const std::string& spelling) {
    return FoundSet({spelling}).format().key;
  }

  Scratch scratch;
};

TEST_F(Opening, TellsTheFormatOfAShardAPrefixADirectoryAndAPattern) {
  std::filesystem::create_directory(scratch / "mindrecord");
  make_set(scratch / "mindrecord/data0", schema(), rows());
  for (const char* format : {"webdataset", "tfrecord", "parquet"}) make_converted(format);
  for (const std::string format : {"mindrecord", "webdataset", "tfrecord", "parquet"}) {
    for (const char* ending : {"", "/", "/data", "/data*"})
      EXPECT_EQ(format_at(scratch / format + ending), format) << ending;
  }
  EXPECT_EQ(format_at(scratch / "mindrecord/data0.db"), "mindrecord");
  remove_file(scratch / "mindrecord/data0.db");
  for (const char* ending : {"", "/data", "/data0"})
    EXPECT_EQ(open_dataset({scratch / "mindrecord" + ending})->size(), 2U) << ending;
}

TEST_F(Opening, LetsOnlyASetsOwnNameHideADirectory) {
  make_converted("tfrecord");
  make_set(scratch / "tfrecord2", schema(), rows());
  EXPECT_EQ(format_at(scratch / "tfrecord"), "tfrecord");
  make_set(scratch / "tfrecord0", schema(), rows());
  EXPECT_EQ(format_at(scratch / "tfrecord"), "mindrecord");
  EXPECT_EQ(format_at(scratch / "tfrecord/"), "tfrecord");
}

TEST_F(Opening, SaysWhyThereIsNoSet) {
  scratch.write("note0", "hello");
  for (const char* name : {"absent", "note", "note0", ""})
    EXPECT_FALSE(FoundSet({scratch / name}).exists()) << name;
  EXPECT_ERROR(open_dataset({scratch / "absent"}), "absent: no such file or set");
  EXPECT_ERROR(open_dataset({scratch / "note"}),
               "note0: not of any format that shardfs reads (MindRecord, Parquet,");
  EXPECT_ERROR(open_dataset({scratch.path()}), "no set is there");
}

TEST_F(Opening, JoinsSetsOfTwoFormatsInEitherOrder) {
  const std::string tar = make_converted("webdataset");
  const std::string own = make_set(scratch / "set", schema(), rows())->shard_facts().at(0).path;
  EXPECT_EQ(shard_paths(*open_dataset({tar, own})), (std::vector{tar, own}));
  EXPECT_EQ(shard_paths(*open_dataset({own, tar})), (std::vector{own, tar}));
  EXPECT_EQ(shard_paths(*open_dataset({own, scratch / "webdataset"})), (std::vector{own, tar}));
}

TEST_F(Opening, JoinsUnlikeSetsOnlyForACallerThatAllowsIt) {
  make_set(scratch / "a", schema(), rows());
  make_set(scratch / "b", {{{"id", Type::kInt64}}}, {{int64_t{9}}});
  make_set(scratch / "c", {{{"id", Type::kString}}}, {{"nine"}});
  EXPECT_ERROR(open_dataset({scratch / "a", scratch / "b"}, {.allows_unlike_sets = false}),
               "its columns differ");
  const DatasetPtr both = open_dataset({scratch / "a", scratch / "b"});
  ASSERT_EQ(both->size(), 3U);
  EXPECT_FALSE(both->cursor()->has(2, both->schema().find("note").value()));
  EXPECT_ERROR(open_dataset({scratch / "a", scratch / "c"}), "in an earlier set");
}

TEST_F(Opening, TheReaderReadsEveryFormat) {
  for (const char* format : {"webdataset", "tfrecord", "parquet"}) {
    const Reader reader(make_converted(format));
    ASSERT_EQ(reader.size(), 2U) << format;
    EXPECT_EQ(reader.row(0), rows()[0]);
    EXPECT_EQ(reader.value(1, "id"), rows()[1][0]);
    EXPECT_TRUE(reader.has(0, "note"));
    EXPECT_FALSE(reader.has(1, "note"));
    EXPECT_ERROR(reader.value(1, "note"), "sample 1 has no value in column note");
    EXPECT_ERROR(reader.row(1), "sample 1 has no value in column note");
    EXPECT_ERROR(reader.row(2), "no sample 2; the set has 2");
  }
  EXPECT_EQ(Reader(SHARDFS_TESTS_DIR "/dataset/every_type.arrow").size(), 600U);
}

}  // namespace
}  // namespace shardfs
