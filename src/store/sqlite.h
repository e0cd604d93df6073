#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "format/value.h"

struct sqlite3;
struct sqlite3_stmt;

namespace shardfs {

// One SQLite connection, for one thread at a time. It takes no locks, which fail on network
// filesystems, and runs no view or trigger that the file may hold.
class Database {
 public:
  static Database open_to_read(const std::string& path);
  // Keeps no rollback journal and never syncs: the caller writes a copy, and syncs that.
  static Database open_to_write(const std::string& path);

  const std::string& path() const { return path_; }
  void execute(const std::string& sql) const;

 private:
  friend class Statement;
  struct Close {
    void operator()(sqlite3* connection) const;
  };

  Database(std::string path, const char* options, int flags);
  void check(int status) const;

  std::string path_;
  std::unique_ptr<sqlite3, Close> connection_;
};

class Statement {
 public:
  Statement(const Database& database, const std::string& sql);

  // Parameters and columns count from 0. Bound text must stay alive while the statement runs.
  void bind(int parameter, const ValueView& value);
  // Whether a row is ready. After the last one, the statement can run again.
  bool step();
  void reset();
  // Empty for NULL and BLOB. Text is valid until the next step.
  std::optional<ValueView> value(int column) const;
  // -1 for anything but an integer.
  int64_t integer(int column) const;
  std::string_view text(int column) const;

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };

  const Database* database_;
  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

}  // namespace shardfs
