#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "logs/find_input.hpp"
#include "logs/guess.hpp"
#include "logs/output_reader.hpp"

namespace rankbar::cli {

/// What the user has said about how to read a program's progress.
struct ReadingOptions {
  std::optional<std::string> match;
  std::optional<std::string> as;
  std::optional<std::int64_t> total;
  std::optional<double> source;
  std::optional<double> target;
  std::optional<std::int64_t> limit;
  std::optional<std::string> name;
  std::optional<std::string> unit;

  Given given() const;
  /// Null unless the user has said what the program is. Throws std::runtime_error.
  std::shared_ptr<const ProgressRules> rules(Programs& programs,
                                             const std::string& name_of_match) const;
};

/// A log that is read again and again, each time only for what is new.
class LogFile {
 public:
  /// Unix times.
  struct Times {
    double modified_at = 0;
    double born_at = 0;  // zero if the file system does not say
  };

  /// With `may_guess`, it guesses at the progress of an unknown program. Throws std::runtime_error.
  LogFile(std::filesystem::path path, std::shared_ptr<Programs> programs, ReadingOptions options,
          bool may_guess);
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;

  /// Arguments that were once known are kept. Throws std::runtime_error, which names the file.
  void read(Invocation invocation, bool may_be_empty = false);
  /// After `read`: adds what the program still holds in its buffer, unless the file has grown.
  void read_unflushed(const std::string& bytes);

  /// For another process to go on from. Only this build can restore them, for the same options.
  std::string saved_state() const;
  /// Bytes that do not fit are ignored.
  void restore(std::string_view bytes);

  const std::filesystem::path& path() const { return path_; }
  /// It has also read a last line that lacks its end.
  const OutputReader& reader() const { return *shown_; }
  /// That of the latest run, if there is one.
  Progress progress() const {
    return shown_->run() != nullptr ? shown_->run()->progress() : Progress{};
  }
  const std::optional<Guess>& guess() const { return guess_; }
  const ReadingOptions& options() const { return options_; }
  const Invocation& invocation() const { return invocation_; }
  const Times& times() const { return times_; }
  std::int64_t size() const { return size_; }
  /// Up to the end of the last whole line.
  std::int64_t size_read() const { return place_.offset; }
  /// How much more the program may have printed, and still hold in its buffer.
  std::int64_t bytes_in_buffer() const { return bytes_in_buffer_; }
  /// Where this pass stood at each look, with the file's time of that.
  const Track& looks() const { return place_.looks; }
  /// The process that an earlier look has seen writing to it.
  struct SeenWriter {
    ShortText<64> host = {};
    pid_t process = 0;
  };
  const SeenWriter& seen_writer() const { return place_.seen_writer; }
  void note_writer(const SeenWriter& writer) { place_.seen_writer = writer; }

 private:
  /// As plain bytes that can be stored.
  struct Place {
    std::int64_t offset = 0;  // of the first line that has not been read
    std::uint64_t fingerprint = 0;
    std::int64_t size_at_guess = 0;
    Track looks = {};
    std::array<std::int64_t, 2> pass_of_looks = {};  // the run, and its pass
    SeenWriter seen_writer = {};
  };

  OutputReader new_reader(const std::optional<Guess>& guess);
  std::shared_ptr<const InputPlan> plan_for(const ProgressReader& run);
  void open(bool may_be_empty);
  std::string bytes_at(std::int64_t offset, std::int64_t size) const;
  std::uint64_t fingerprint(std::int64_t offset) const;
  std::int64_t read_from(std::int64_t offset, OutputReader& reader) const;
  void update_guess(std::int64_t offset_before);
  void note_look();
  std::uint64_t key() const;

  const std::filesystem::path path_;
  const std::shared_ptr<Programs> programs_;
  const ReadingOptions options_;
  const std::shared_ptr<const ProgressRules> given_rules_;
  const bool may_guess_;
  Invocation invocation_;
  detail::File file_;
  Times times_;
  std::int64_t size_ = 0;
  std::int64_t block_size_ = 0;
  std::int64_t bytes_in_buffer_ = 0;
  Place place_;
  std::map<std::string, std::shared_ptr<const InputPlan>> plans_;  // of this look
  std::optional<OutputReader> reader_;
  std::optional<Guess> guess_;
  std::optional<OutputReader> guessing_reader_;
  std::optional<OutputReader> shown_;
  std::string unfinished_line_;
};

}  // namespace rankbar::cli
