// The step @grep.

#include <re2/re2.h>

#include <memory>

#include "base/fail.h"
#include "base/text.h"
#include "query/step.h"

namespace shardfs {

StepEffect parse_grep(const Catalog& catalog, size_t column, std::string_view pattern) {
  const Column& described = catalog.column(column);
  if (described.is_number())
    refuse("{0} holds numbers, and @grep needs text; write a filter like {0}=1..9", described.name);
  if (pattern.empty()) refuse("the regular expression is missing, as in @grep=text:colou?r");
  RE2::Options options;
  options.set_log_errors(false);
  options.set_never_capture(true);
  const auto expression = std::make_shared<const RE2>(decoded_term(pattern), options);
  if (!expression->ok())
    refuse("it is no regular expression of RE2's syntax: {}", harmless(expression->error()));
  return filter_by(catalog, {column, [expression](const ValueView& value) {
                               const auto text = std::get<std::string_view>(value);
                               return RE2::PartialMatch({text.data(), text.size()}, *expression);
                             }});
}

}  // namespace shardfs
