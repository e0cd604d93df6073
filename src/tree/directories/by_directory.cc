#include "tree/directories/names.h"
#include "tree/directories/value_listing.h"
#include "tree/directories/view_entries.h"

namespace shardfs {
namespace {

// by/<field>: the values that the view's samples have.
class ValueListing final : public FieldListing {
 public:
  ValueListing(const Scope& scope, size_t column)
      : FieldListing(scope, column, std::nullopt, "by/" + scope.column(column).name) {}

 private:
  Naming naming() const override {
    return {[type = scope().column(field()).type](const ValueView& value) {
              return value_name(type, value);
            },
            [](std::string_view name) { return std::string(name); }};
  }
};

DirectoryPtr open_field(const Scope& scope, size_t column) {
  if (!is_single_valued(scope.column(column))) return nullptr;
  return std::make_shared<ValueListing>(scope, column);
}

}  // namespace

Child by_directory(const Scope& scope) { return column_listing(scope, is_index_field, open_field); }

}  // namespace shardfs
