#include "query/term_slips.h"

#include <re2/re2.h>

#include <string>

#include "base/fail.h"
#include "base/text.h"

namespace shardfs {
namespace {

// As in `train&lang=en`, or in the second term of `split=train,lang=en`.
bool has_second_filter(const Catalog& catalog, std::string_view term) {
  static const RE2 kComparison(R"re((\w+)[\w.]* *(?:!?=|<|>))re");
  re2::StringPiece rest(term.data(), term.size());
  for (std::string name; RE2::FindAndConsume(&rest, kComparison, &name);) {
    if (catalog.find_column(name) || name == "sample" || name == "box_names") return true;
  }
  return false;
}

// Empty if the term looks like a plain value.
std::string_view advice_on_term(const Catalog& catalog, std::string_view term) {
  if (term.starts_with('=')) return "a filter has one =, as in split=train";
  if (has_second_filter(catalog, term)) return "put / between filters, as in split=train/label=3";
  if (term.find_first_of("'\"[(") == 0)
    return "values have no quotes or brackets, as in split=train,test";
  if (trim(term) != term) return "values have no spaces around them, as in split=train,test";
  return "";
}

}  // namespace

void refuse_slip_in_term(const Catalog& catalog, std::string_view term,
                         const std::function<bool()>& occurs) {
  const std::string_view advice = advice_on_term(catalog, term);
  if (!advice.empty() && !occurs()) refuse("no sample has the value {}; {}", quote(term), advice);
}

}  // namespace shardfs
