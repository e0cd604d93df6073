#pragma once

#include <functional>
#include <string_view>

#include "query/fields/catalog.h"

namespace shardfs {

// Throws if a filter's term for text is written as in SQL or Python, such as 'cat' in quotes, and
// no sample has such a value. The filter would quietly keep nothing, or with != everything.
// `occurs` may read the whole set, so it is asked only about such a term.
void refuse_slip_in_term(const Catalog& catalog, std::string_view term,
                         const std::function<bool()>& occurs);

}  // namespace shardfs
