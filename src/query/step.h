#pragma once

#include <string_view>

#include "query/view.h"

namespace shardfs {

// Whether the name was meant as a step, well formed or not.
bool looks_like_step(std::string_view name);

// The N of @commit=N. Empty for another step; throws if it is malformed.
std::optional<uint64_t> commit_of_step(std::string_view step);

// Applies the step to `settings`, and returns what it does to the members.
// The result keeps a reference to `before`. Throws if the step is malformed.
StepEffect parse_step(const View& before, std::string_view step, ViewSettings& settings);

// A term of a step without its %XX. Throws if one is malformed.
std::string decoded_term(std::string_view text);

// `terms` is what follows `=`: values, ranges and patterns, joined by commas. A sample is kept if
// any term matches, or when negated, if none does. An absent value matches no term, and a damaged
// one fails the step.
StepEffect parse_filter(const Catalog& catalog, size_t column, std::string_view terms,
                        bool is_negated);

// Whether a value that is of this kind, but of no column of the set, matches such terms.
std::function<bool(const ValueView&)> parse_matcher(const Column& kind, std::string_view terms);

// Keeps the samples in whose text the regular expression, of RE2's syntax, finds a match.
StepEffect parse_grep(const Catalog& catalog, size_t column, std::string_view pattern);

// By place, 1 for each of the samples that passes. It reads them, and throws if one is damaged.
std::vector<uint8_t> judge_samples(const Catalog& catalog, const ValueTest& test,
                                   const RisingSamples& samples);
// The step that keeps the members which pass.
StepEffect filter_by(const Catalog& catalog, const ValueTest& test);

// Keeps the samples that have both fields, with equal values or with different ones. Throws if one
// field holds numbers and the other text.
StepEffect compare_fields(const Catalog& catalog, size_t first, size_t second, bool keeps_equal);

// False for a damaged row. The cursor need not be a catalog's, even for a computed field.
bool passes_test(const Catalog& catalog, const ValueTest& test, Cursor& cursor, uint32_t sample);

// codes_among() for a step that asks which samples repeat others. Different pictures can
// share a dhash, so for that field two samples have one code only if their pixels agree as well.
std::shared_ptr<const CodedColumn> field_of_repeats(const Catalog& catalog, size_t column,
                                                    const Selection& members);

}  // namespace shardfs
