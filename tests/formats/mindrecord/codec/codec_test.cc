#include "base/bytes.h"
#include "base/json.h"
#include "dataset/schema.h"
#include "formats/mindrecord/codec/header.h"
#include "formats/mindrecord/codec/records.h"
#include "formats/mindrecord/read/shard_file.h"
#include "harness/elements.h"
#include "harness/expect.h"

namespace shardfs {
namespace {

using namespace std::string_literals;

std::string fixture_header(const std::string& shard) {
  return read_header_text(*open_bytes(SHARDFS_TESTS_DIR "/fixtures/" + shard, default_context()));
}

TEST(Header, IsWrittenAsMindSporeWritesIt) {
  for (const char* shard : {"pages/pages.mindrecord", "empty/empty.mindrecord",
                            "array/array.mindrecord", "kinds/kinds.mindrecord1"}) {
    const std::string text = fixture_header(shard);
    EXPECT_EQ(nlohmann::json::parse(header_json(parse_header(text))), nlohmann::json::parse(text));
  }
}

TEST(Header, RefusesEachUnsafeValue) {
  const Json sound = parse_json(fixture_header("pages/pages.mindrecord"));
  const std::vector<std::array<const char*, 3>> cases = {
      {"/version", R"("4.0")", "format version '4.0'"},
      {"/page_size", "32770", "multiple of 4"},
      {"/header_size", "1099511627776", "header_size is"},
      {"/shard_id", "1", "not in the shard list"},
      {"/shard_addresses/0", R"("a/..")", "not a shard's name"},
      {"/schema/0/blob_fields", "[]", "does not match the schema"},
      {"/index_fields/0/index_field", R"("x; DROP TABLE INDEXES")", "no column"},
      {"/page/0/page_size", "32769", "32769 bytes of a 32768-byte page"},
      {"/page/0/page_id", "7", "out of order"},
      {"/page/0/start_row_id", "1", "do not follow row 0"},
      {"/page/0/end_row_id", "4000000000", "more rows than its bytes can hold"},
      {"/page/0/page_type_id", "99", "no raw page holds row group 99"},
      {"/page/3/row_group_ids/1/offset", "30000", "overlap or leave the page"}};
  for (const auto& entry : cases) {
    Json changed = sound;
    changed.at(Json::json_pointer(entry[0])) = parse_json(entry[1]);
    EXPECT_ERROR(row_groups(parse_header(json_text(changed))), entry[2]) << entry[0];
  }
}

TEST(Header, ShardNames) {
  EXPECT_EQ(shard_name("x", 0, 1), "x");
  EXPECT_EQ(shard_name("x", 9, 10), "x9");
  EXPECT_EQ(shard_name("x", 9, 11), "x09");
  EXPECT_EQ(stored_base_name("C:\\data\\x"), "x");
  EXPECT_EQ(stored_base_name("../../x"), "x");
}

TEST(RawRecord, AgreesWithAnotherMessagePackCodec) {
  const Schema schema{{{"s", Type::kString}, {"i", Type::kInt64}, {"f", Type::kFloat64}}};
  const RawCodec codec(schema);
  for (int bits = 0; bits < 126; ++bits) {
    const int64_t number = bits < 63 ? int64_t{1} << bits : -(int64_t{1} << (bits - 63)) - 1;
    const std::string text(size_t{1} << bits % 18, 'x');
    const Json expected = {{"f", 0.1}, {"i", number}, {"s", text}};
    std::string record;
    codec.encode({text, number, 0.1}, record);
    EXPECT_EQ(Json::from_msgpack(record), expected);

    record.clear();
    Json::to_msgpack({{"s", text}, {"extra", 1}, {"f", 2}, {"i", number}}, record);
    std::vector<ValueView> values(3);
    codec.decode(record, values);
    EXPECT_TRUE(values == (std::vector<ValueView>{text, number, 2.0})) << number;
  }
}

TEST(RawRecord, DamageIsAnError) {
  const Schema schema{{{"i", Type::kInt32}}};
  std::vector<ValueView> values(1);
  const auto decode = [&](const std::string& record) { RawCodec(schema).decode(record, values); };
  EXPECT_ERROR(decode("\x80"), "i: missing");
  EXPECT_ERROR(decode("\x81\xa1i\xa1x"), "not of type int32");
  EXPECT_ERROR(decode("\x81\xa1i\xca\x3f\xc0\0\0"s), "1.5 is not an int");
  EXPECT_ERROR(decode("\x81\xa1i\1\1"), "bytes after");
  EXPECT_ERROR(decode("\xdf\xff\xff\xff\xff\xdb\xff\xff\xff\xff"), "ends in the middle");
}

TEST(BlobRecord, OnlyVersion3PacksIntegers) {
  const Schema schema{{{"a", Type::kInt64, {-1}}}};
  const std::string array = elements<int64_t>({-1, 256, 65536, int64_t{1} << 32, 5});
  std::string packed;
  EXPECT_EQ(BlobCodec(schema, true).encode({array}, packed), 18);
  EXPECT_EQ(packed, "\0\0\0\5\x1b\0\xff\0\1\0\0\1\0\0\0\0\0\1\0\0\0\5"s);
  EXPECT_EQ(BlobCodec(schema, true).decode(0, packed), array);
  EXPECT_ERROR(BlobCodec(schema, true).decode(0, "\xff\xff\xff\xff"), "counts more elements");
  std::string plain;
  BlobCodec(schema, false).encode({array}, plain);
  EXPECT_EQ(plain, array);
}

TEST(Trailer, AHashNeedsRoomAfterTheData) {
  EXPECT_TRUE(has_hash_trailer("\0\0\0\x40HASH"s, 72));
  EXPECT_FALSE(has_hash_trailer("\0\0\0\x40HASH"s, 71));
}

}  // namespace
}  // namespace shardfs
