#include "formats/mindrecord/index/index_builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/fail.h"
#include "base/file.h"
#include "base/path.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "formats/mindrecord/codec/trailer.h"

namespace shardfs {
namespace {

constexpr size_t kFileVersionsOffset = 18;

std::string create_tables_sql(const Schema& schema) {
  std::string sql = fmt::format("CREATE TABLE INDEXES({} INT NOT NULL",
                                fmt::join(kPositionColumns, " INT NOT NULL, "));
  std::string key = "ROW_ID";
  for (size_t i = 0; i < schema.index.size(); ++i) {
    const Column& column = schema.columns[require_column(schema, schema.index[i])];
    const char* number_type = column.is_integer() ? "INTEGER" : "REAL";
    sql += fmt::format(", INC_{} INT, {} {}", i, sql_column(column.name),
                       column.is_number() ? number_type : "TEXT");
    key += fmt::format(", INC_{}", i);
  }
  return fmt::format("{}, PRIMARY KEY({})); CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)", sql, key);
}

std::string insert_sql(const Schema& schema) {
  // OR ABORT overrides a stranger's ON CONFLICT clause, which could drop rows in silence.
  std::string sql = "INSERT OR ABORT INTO INDEXES VALUES(?,?,?,?,?,?,?,?";
  for (size_t i = 0; i < schema.index.size(); ++i) sql += ",0,?";
  return sql + ")";
}

std::string keep_times_sql(const std::string& index) {
  const Stat shard = File::open_regular(std::string(without_extension(index))).stat();
  return fmt::format(
      "CREATE TABLE IF NOT EXISTS {0}(END_ROW INT PRIMARY KEY, NANOSECONDS INT);"
      "INSERT OR IGNORE INTO {0} SELECT ROW_ID+1,{1} FROM INDEXES ORDER BY ROW_ID DESC LIMIT 1",
      kTimesTable, nanoseconds(shard.st_mtim));
}

void copy_contents(const File& from, const File& to) {
  // The copy replaces the original, so it keeps its access rights where it can.
  const Stat original = from.stat();
  std::ignore = ::fchown(to.descriptor(), original.st_uid, original.st_gid);
  std::ignore = ::fchmod(to.descriptor(), (original.st_mode & 0777) | S_IWUSR);
  constexpr uint64_t kChunk = 4 << 20;
  for (uint64_t offset = 0, size = from.size(); offset < size; offset += kChunk) {
    std::string bytes = from.read(offset, std::min(kChunk, size - offset));
    // These two header bytes are 2 in WAL mode, in which SQLite cannot write without locks.
    if (offset == 0) bytes.replace(kFileVersionsOffset, 2, 2, '\1');
    to.write(offset, bytes);
  }
}

Database start_index(const std::string& path, const Schema& schema, const std::string& base) {
  File file = File::create(path);
  if (!base.empty()) copy_contents(File::open_regular(base), file);
  Database database = Database::open_to_write(std::move(file));
  database.execute("BEGIN;" + (base.empty() ? create_tables_sql(schema) : keep_times_sql(base)));
  return database;
}

}  // namespace

IndexBuilder::IndexBuilder(const std::string& path, const Schema& schema, const std::string& base)
    : database_(start_index(path, schema, base)),
      insert_(database_, insert_sql(schema)),
      checksums_(database_, schema) {
  for (const std::string& field : schema.index) {
    columns_.push_back(require_column(schema, field));
    if (std::ranges::count(kLookupColumns, field) == 0) continue;
    lookups_sql_ += fmt::format("CREATE INDEX IF NOT EXISTS {} ON INDEXES({});", sql_lookup(field),
                                sql_column(field));
  }
}

void IndexBuilder::add(const RowPosition& position, const Row& row,
                       std::span<const uint32_t> checksums) {
  if (!checksums.empty()) checksums_.add(position.row, checksums);
  int parameter = 0;
  for (const uint64_t number :
       {position.row, position.raw.page, position.raw.begin, position.raw.end, position.group,
        position.blob.page, position.blob.begin, position.blob.end}) {
    insert_.bind(parameter++, static_cast<int64_t>(number));
  }
  for (const size_t column : columns_) {
    // SQLite would turn NaN into NULL, on which MindSpore's category readers crash.
    const auto* real = std::get_if<double>(&row[column]);
    const bool is_nan = real != nullptr && std::isnan(*real);
    insert_.bind(parameter++, is_nan ? std::string_view("nan") : view_of(row[column]));
  }
  insert_.step();
}

void IndexBuilder::finish() {
  checksums_.flush();
  database_.execute(lookups_sql_ + "COMMIT");
  database_.file().confirm_writes();
}

void seal_index(const std::string& path, const std::string& shard_name) {
  const Database database = Database::open_to_write(File::open_regular(path, O_RDWR));
  database.execute("BEGIN; DELETE FROM SHARD_NAME");
  Statement insert(database, "INSERT OR ABORT INTO SHARD_NAME VALUES(?)");
  insert.bind(0, std::string_view(shard_name));
  insert.step();
  database.execute("COMMIT");

  const File& file = database.file();
  const uint64_t size = file.size();
  if (resembles_trailer(file.read(size - kTrailerProbe, kTrailerProbe))) {
    file.write(size, std::string(4096, '\0'));  // SQLite ignores what follows its last page.
  }
  file.sync();
}

}  // namespace shardfs
