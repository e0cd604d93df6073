#include <algorithm>
#include <charconv>
#include <cstring>
#include <limits>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/npy.h"
#include "tree/core/generated_file.h"
#include "tree/tables/table_files.h"
#include "tree/tables/table_number.h"

namespace shardfs {
namespace {

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

ValueView category_code(const Feature& feature, const ValueView& value) {
  const auto code = feature.code_of(value);
  if (code) return int64_t{*code};
  return kMissing;
}

// Writes the rows of data.tsv, data.libsvm and the two arrays.
class NumericRows {
 public:
  NumericRows(const Scope& scope, Cursor& cursor)
      : scope_(scope), cursor_(cursor), features_(feature_list(scope)) {}

  void append_tsv(std::string& out, uint32_t sample, uint64_t sparse_features) {
    read_sparse(sample);
    char* at = start_line(sample, features_->dense_width + sparse_features);
    for_each_dense(sample, [&](Type type, const ValueView& number) {
      *at++ = '\t';
      at = write_number(at, type, number);
    });
    uint64_t next = 0;
    const auto skip_to = [&](uint64_t index) {
      for (; next < index; ++next) at = std::copy_n("\t0", 2, at);
    };
    for (const auto& [index, number] : entries_) {
      if (index >= sparse_features) damaged("sample {} has changed", name_of(sample));
      skip_to(index);
      *at++ = '\t';
      at = write_number(at, sparse_type_, number);
      ++next;
    }
    skip_to(sparse_features);
    end_line(out, at);
  }

  // Readers count the features by the largest index of the first lines, so the first line has it
  // even for a zero. `width` is 0 for the others.
  void append_libsvm(std::string& out, uint32_t sample, uint64_t width) {
    read_sparse(sample);
    const uint64_t dense_width = features_->dense_width;
    char* at = start_line(sample, 2 * (dense_width + entries_.size() + 1));
    const auto write = [&](uint64_t index, Type type, const ValueView& number) {
      *at++ = ' ';
      at = std::to_chars(at, at + kNumberRoom, index).ptr;
      *at++ = ':';
      at = write_number(at, type, number);
    };
    uint64_t position = 0;
    for_each_dense(sample, [&](Type type, const ValueView& number) {
      if (as_double(number) != 0 || position + 1 == width) write(position, type, number);
      ++position;
    });
    for (const auto& [index, number] : entries_) write(dense_width + index, sparse_type_, number);
    if (width > dense_width + (entries_.empty() ? 0 : entries_.back().first + 1))
      write(width - 1, Type::kInt64, int64_t{0});
    end_line(out, at);
  }

  template <typename Real>
  void append_features(std::string& out, uint32_t sample) {
    size_t at = out.size();
    out.resize(at + features_->dense_width * sizeof(Real));
    for_each_dense(sample, [&](Type /*type*/, const ValueView& number) {
      const auto real = static_cast<Real>(as_double(number));
      std::memcpy(&out[at], &real, sizeof real);
      at += sizeof real;
    });
  }

  ValueView label_of(uint32_t sample) {
    const std::optional<Feature>& label = features_->label;
    if (!label) return int64_t{0};
    if (!cursor_.has(sample, label->column)) return kMissing;
    const ValueView value = cursor_.single_value(sample, label->column);
    return label->categories ? category_code(*label, value) : value;
  }

 private:
  using SparseNumber = std::pair<uint64_t, ValueView>;

  std::string name_of(uint32_t sample) const { return member_name(scope_.set(), {sample}); }

  // Makes room for the label and that many more numbers, and writes the label.
  char* start_line(uint32_t sample, uint64_t numbers) {
    line_.resize(std::max<size_t>(line_.size(), (numbers + 2) * (kNumberRoom + 1)));
    const std::optional<Feature>& label = features_->label;
    return write_number(line_.data(), label ? label->type : Type::kInt64, label_of(sample));
  }

  void end_line(std::string& out, char* end) const {
    *end++ = '\n';
    out.append(line_.data(), end - line_.data());
  }

  template <typename Visit>
  void for_each_dense(uint32_t sample, const Visit& visit) {
    const std::span<const ValueView> raw = cursor_.scalars(sample);
    const auto scalar = [&](size_t column) {
      return column < raw.size() ? raw[column] : cursor_.value(sample, column);
    };
    for (const Feature& feature : features_->dense) {
      if (!cursor_.has(sample, feature.column)) {
        for (uint64_t i = 0; i < feature.width; ++i) visit(Type::kFloat64, kMissing);
      } else if (feature.is_array) {
        const auto elements = std::get<std::string_view>(cursor_.value(sample, feature.column));
        for (uint64_t i = 0; i < feature.width; ++i)
          visit(feature.type, element_at(feature.type, elements, i));
      } else if (feature.categories) {
        visit(Type::kFloat64, category_code(feature, scalar(feature.column)));
      } else {
        visit(feature.type, scalar(feature.column));
      }
    }
  }

  // Leaves the sample's sparse features in entries_, in order.
  void read_sparse(uint32_t sample) {
    if (!features_->sparse) return;
    const auto [index_column, value_column] = *features_->sparse;
    if (!cursor_.has(sample, index_column) || !cursor_.has(sample, value_column))
      return entries_.clear();
    const Type index_type = scope_.column(index_column).type;
    sparse_type_ = scope_.column(value_column).type;
    const auto indexes = std::get<std::string_view>(cursor_.value(sample, index_column));
    entries_.resize(indexes.size() / element_size(index_type));
    for (size_t i = 0; i < entries_.size(); ++i) {
      const auto index = std::get<int64_t>(element_at(index_type, indexes, i));
      if (index < 0) damaged("sample {} has the feature index {}", name_of(sample), index);
      entries_[i].first = index;
    }
    const auto values = std::get<std::string_view>(cursor_.value(sample, value_column));
    if (values.size() != entries_.size() * element_size(sparse_type_)) {
      damaged("sample {} does not have a value for each feature index", name_of(sample));
    }
    for (size_t i = 0; i < entries_.size(); ++i)
      entries_[i].second = element_at(sparse_type_, values, i);
    if (!std::ranges::is_sorted(entries_, {}, &SparseNumber::first))
      std::ranges::sort(entries_, {}, &SparseNumber::first);
    if (std::ranges::adjacent_find(entries_, {}, &SparseNumber::first) != entries_.end()) {
      damaged("sample {} has a feature index twice", name_of(sample));
    }
  }

  const Scope& scope_;
  Cursor& cursor_;
  std::shared_ptr<const FeatureList> features_;
  std::string line_;
  std::vector<SparseNumber> entries_;
  Type sparse_type_ = Type::kFloat64;
};

}  // namespace

FilePtr tsv_file(const Scope& scope) {
  const uint64_t width = sparse_width(scope);
  return rendered_file(scope, "data.tsv", "",
                       [width](const Scope& in, Cursor& cursor) {
                         return
                             [rows = NumericRows(in, cursor), width](
                                 std::string& out, uint64_t /*position*/, Member member) mutable {
                               rows.append_tsv(out, member.sample, width);
                             };
                       },
                       {feature_list(scope)->columns()});
}

FilePtr libsvm_file(const Scope& scope) {
  const uint64_t width = feature_list(scope)->dense_width + sparse_width(scope);
  return rendered_file(scope, "data.libsvm", "",
                       [width](const Scope& in, Cursor& cursor) {
                         return [rows = NumericRows(in, cursor), width](
                                    std::string& out, uint64_t position, Member member) mutable {
                           rows.append_libsvm(out, member.sample, position == 0 ? width : 0);
                         };
                       },
                       {feature_list(scope)->columns()});
}

FilePtr feature_matrix_file(const Scope& scope) {
  const auto features = feature_list(scope);
  const bool is_narrow = std::ranges::all_of(
      features->dense, [](const Feature& feature) { return feature.type == Type::kFloat32; });
  const std::string header =
      npy_header(is_narrow ? "f4" : "f8", {static_cast<int64_t>(scope.view->selection()->size()),
                                           static_cast<int64_t>(features->dense_width)});
  if (features->dense_width == 0) return text_file(header);
  const auto renderer = [is_narrow](const Scope& in, Cursor& cursor) {
    return [rows = NumericRows(in, cursor), is_narrow](std::string& out, uint64_t /*position*/,
                                                       Member member) mutable {
      is_narrow ? rows.append_features<float>(out, member.sample)
                : rows.append_features<double>(out, member.sample);
    };
  };
  const uint64_t row_size = features->dense_width * (is_narrow ? sizeof(float) : sizeof(double));
  return rendered_file(scope, "features.npy", header, renderer, {features->columns(), row_size});
}

FilePtr label_array_file(const Scope& scope) {
  const auto renderer = [](const Scope& in, Cursor& cursor) {
    return [rows = NumericRows(in, cursor)](std::string& out, uint64_t /*position*/,
                                            Member member) mutable {
      append_element(out, Type::kFloat64, as_double(rows.label_of(member.sample)));
    };
  };
  const auto count = static_cast<int64_t>(scope.view->selection()->size());
  return rendered_file(scope, "label.npy", npy_header("f8", {count}), renderer,
                       {{table_roles(scope).label.value()}, sizeof(double)});
}

FilePtr numbers_file(const Scope& scope, size_t column) {
  return rendered_file(
      scope, fmt::format("numbers {}", column), "",
      [column](const Scope& in, Cursor& cursor) {
        return [&described = in.column(column), &cursor, column](
                   std::string& out, uint64_t /*position*/, Member member) {
          const ValueView value =
              cursor.has(member.sample, column) ? cursor.value(member.sample, column) : kMissing;
          const auto* elements = std::get_if<std::string_view>(&value);
          for (uint64_t i = 0, count = fixed_elements(described); i < count; ++i) {
            const Type type = described.type;
            append_typed_number(out, type,
                                elements != nullptr ? element_at(type, *elements, i) : value);
            out += i + 1 < count ? '\t' : '\n';
          }
        };
      },
      {{column}});
}

FilePtr query_file(const Scope& scope, size_t column) {
  return rendered_file(scope, "queries", "", [column](const Scope& in, Cursor& /*cursor*/) {
    return [members = in.view->selection(),
            field = in.catalog().field_of(column, *in.view->selection()),
            is_grouped = in.view->settings().is_grouped](std::string& out, uint64_t position,
                                                         Member member) {
      const auto is_in_query = [&](uint64_t at) {
        if (is_grouped && field->code(member.sample) == CodedColumn::kNoCode) return false;
        const Member other = members->at(at);
        return other.copy == member.copy && field->code(other.sample) == field->code(member.sample);
      };
      if (position > 0 && is_in_query(position - 1)) return;
      uint64_t end = position + 1;
      while (end < members->size() && is_in_query(end)) ++end;
      out.append(std::to_string(end - position)).append(1, '\n');
    };
  });
}

}  // namespace shardfs
