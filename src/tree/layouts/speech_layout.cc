// as/speech: a data folder of Kaldi's, a manifest of NeMo's, and the recordings in audio/.

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "tree/core/generated_file.h"
#include "tree/layouts/sample_text.h"
#include "tree/layouts/tool_layout.h"
#include "tree/layouts/view_parts.h"

namespace shardfs {
namespace {

constexpr std::string_view kAudioFolder = "audio";

std::optional<size_t> speaker_column(const Scope& scope) {
  for (const char* name : {"speaker", "speaker_id", "client_id"}) {
    const auto column = shown_column(scope, name);
    if (column && !scope.column(*column).is_blob()) return column;
  }
  return std::nullopt;
}

// Kaldi's names for a view's members, whose order it wants in all its files.
struct Utterances {
  struct Utterance {
    Member member;
    std::string id;  // It starts with the speaker, so that both sort alike.
    std::string speaker;
  };

  uint64_t weight() const { return sorted.size() * (sizeof(Utterance) + 64); }

  std::vector<Utterance> sorted;
};

class SpeechFolder {
 public:
  explicit SpeechFolder(const Scope& scope)
      : scope_(scope),
        audio_(media_column(scope, MediaKind::kAudio).value()),
        text_(caption_column(scope).value()),
        seconds_(scope.catalog().require_column(scope.column(audio_).name + ".seconds")),
        names_{scope, audio_},
        timed_(part_where(scope, "timed",
                          [seconds = seconds_](Cursor& cursor, uint32_t sample) {
                            return cursor.has(sample, seconds);
                          })),
        spoken_(part_where(timed_, "spoken", [text = text_](Cursor& cursor, uint32_t sample) {
          const std::string_view said = text_at(cursor, sample, text);
          return !is_blank(said) && is_utf8(said);
        })) {}

  void fill(const std::string& place, ToolFolder& top) const {
    const std::string audio = fmt::format("{}/{}/", place, kAudioFolder);
    if (as_one_line(audio) != audio || !is_utf8(audio))
      refuse("{}: wav.scp cannot hold this path, which is not one line of UTF-8", quote(place));
    top.add_folder(std::string(kAudioFolder), [*this](ToolFolder& own) {
      own.add_samples({scope_, names_, {{.column = audio_}}});
    });
    top.add_file("manifest.jsonl",
                 [*this, audio] { return naming_files(manifest(audio), timed_, audio_); });
    const auto add_table = [&](const std::string& name, const KaldiValue& field) {
      top.add_file(name, [*this, name, field] { return kaldi_table(name, field); });
    };
    add_table("reco2dur", [seconds = seconds_](Cursor& cursor, const NameTable&, const Said& said) {
      return value_text(Type::kFloat64, cursor.value(said.member.sample, seconds));
    });
    top.add_file("spk2utt", [*this] { return speakers(); });
    add_table("text", [text = text_](Cursor& cursor, const NameTable&, const Said& said) {
      return std::string(trim(as_one_line(text_at(cursor, said.member.sample, text))));
    });
    add_table("utt2spk", [](Cursor&, const NameTable&, const Said& said) { return said.speaker; });
    // A path starts with a slash and ends in an extension, so it is never taken for a command.
    const auto path = [audio](Cursor&, const NameTable& names, const Said& said) {
      return audio + names.name(said.member);
    };
    top.add_file("wav.scp", [*this, path] {
      return naming_files(kaldi_table("wav.scp", path), spoken_, audio_);
    });
  }

  std::vector<std::string> left_out() const {
    std::vector<std::string> notes = splits_not_held(scope_);
    const auto note = [&](uint64_t count, std::string_view text) {
      if (count > 0) notes.push_back(fmt::format("{} {}", count_of(count, "sample"), text));
    };
    const auto spoken = spoken_.view->selection();
    const uint64_t timed = timed_.view->selection()->size();
    note(scope_.view->selection()->size() - timed,
         "without a recording whose length can be read: in no list.");
    note(timed - spoken->size(), "without a transcript in UTF-8: only in manifest.jsonl.");
    const auto cursor = scope_.set().cursor();
    const auto names = names_.table();
    uint64_t joined = 0;
    uint64_t not_wav = 0;
    for (const Member member : *spoken) {
      const std::string_view said = trim(text_at(*cursor, member.sample, text_));
      joined += as_one_line(said) != said ? 1 : 0;
      not_wav += equal_ignoring_case(names->extension(member), ".wav") ? 0 : 1;
    }
    note(joined, "with line breaks or control characters: `text` has spaces for those.");
    note(not_wav, "not in WAV: lhotse and NeMo read those, and Kaldi's own programs do not.");
    std::vector<size_t> held = other_columns();
    held.insert(held.end(), {audio_, text_});
    std::ranges::move(columns_not_held(scope_, held), std::back_inserter(notes));
    return notes;
  }

 private:
  using Said = Utterances::Utterance;
  using KaldiValue = std::function<std::string(Cursor&, const NameTable&, const Said&)>;

  static std::string_view text_at(Cursor& cursor, uint32_t sample, size_t column) {
    if (!cursor.has(sample, column)) return "";
    return without_bom(std::get<std::string_view>(cursor.value(sample, column)));
  }

  std::vector<size_t> other_columns() const {
    return other_scalars(
        scope_, {scope_.column(text_).name, "audio_filepath", "duration", "text", "offset"});
  }

  Utterances name_utterances() const {
    const auto speaker = speaker_column(scope_);
    const auto names = names_.table();
    const auto cursor = scope_.set().cursor();
    const auto members = spoken_.view->selection();
    Utterances all;
    for (const Member member : *members) {
      Said& said = all.sorted.emplace_back(Said{member, safe_word(names->stem(member)), ""});
      if (speaker && cursor->has(member.sample, *speaker))
        said.speaker =
            value_text(scope_.column(*speaker).type, cursor->value(member.sample, *speaker));
      // Kaldi takes an utterance of no known speaker for its own.
      said.speaker = said.speaker.empty() ? said.id : safe_word(said.speaker);
      if (said.id != said.speaker && !said.id.starts_with(said.speaker + "-"))
        said.id = said.speaker + "-" + said.id;
    }
    const auto order = [](const Said& said) { return std::tie(said.id, said.member); };
    // The speaker's prefix may have made two alike.
    for (bool has_twins = true; std::exchange(has_twins, false);) {
      std::ranges::sort(all.sorted, {}, order);
      for (size_t at = all.sorted.size(); at-- > 1;) {
        if (all.sorted[at].id != all.sorted[at - 1].id) continue;
        all.sorted[at].id += "~" + member_name(scope_.set(), all.sorted[at].member);
        has_twins = true;
      }
    }
    return all;
  }

  std::shared_ptr<const Utterances> utterances() const {
    return spoken_.view->cached<Utterances>("utterances", [&] { return name_utterances(); });
  }

  // There are as many lines as members, so the nth line is that of the nth utterance.
  FilePtr kaldi_table(std::string_view name, const KaldiValue& field) const {
    return rendered_file(
        spoken_, name, "", [*this, field](const Scope& own, Cursor&) -> LineRenderer {
          return [field, all = utterances(), names = names_.table(),
                  cursor = std::shared_ptr(own.catalog().cursor())](std::string& out, uint64_t nth,
                                                                    Member) {
            const Said& said = all->sorted[nth];
            out.append(said.id).append(" ").append(field(*cursor, *names, said)).append("\n");
          };
        });
  }

  FilePtr speakers() const {
    const auto all = utterances();
    std::map<std::string_view, std::string> lines;
    for (const Said& said : all->sorted) lines[said.speaker].append(" ").append(said.id);
    std::string text;
    for (const auto& [speaker, ids] : lines) text.append(speaker).append(ids).append("\n");
    return text_file(std::move(text));
  }

  FilePtr manifest(const std::string& audio) const {
    return rendered_file(
        timed_, "manifest", "", [*this, audio](const Scope& own, Cursor&) -> LineRenderer {
          return [*this, audio, names = names_.table(), others = other_columns(),
                  cursor = std::shared_ptr(own.catalog().cursor())](std::string& out, uint64_t,
                                                                    Member member) {
            append_json_string(out += "{\"audio_filepath\":", audio + names->name(member));
            append_json_value(out += ",\"duration\":", Type::kFloat64,
                              cursor->value(member.sample, seconds_));
            // The line break that ends a text file is no part of what was said.
            const std::string_view said = text_at(*cursor, member.sample, text_);
            append_json_string(out += ",\"text\":",
                               scope_.column(text_).is_blob() ? trim(said) : said);
            append_json_members(out, *cursor, member.sample, others);
            out += "}\n";
          };
        });
  }

  Scope scope_;
  size_t audio_;
  size_t text_;
  size_t seconds_;
  FileNames names_;
  Scope timed_;   // The members whose length is known.
  Scope spoken_;  // Those of them with a transcript, as lhotse fails on a line without one.
};

std::string speech_lacks(const Scope& scope) {
  if (!media_column(scope, MediaKind::kAudio)) return "a column of recordings";
  return caption_column(scope) ? "" : kLacksCaption;
}

}  // namespace

const ToolLayout kSpeechLayout = {
    "speech",
    "The recordings in audio/, with wav.scp, text, utt2spk, spk2utt and reco2dur for Kaldi and\n"
    "lhotse, and manifest.jsonl for NeMo. The lists hold absolute paths.",
    speech_lacks,
    [](const Scope& scope, const std::string& place, ToolFolder& top) {
      SpeechFolder(scope).fill(place, top);
    },
    [](const Scope& scope) { return SpeechFolder(scope).left_out(); }};

}  // namespace shardfs
