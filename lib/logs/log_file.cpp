#include "logs/log_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "logs/line_splitter.hpp"
#include "logs/skimmer.hpp"
#include "os/clock.hpp"
#include "os/format.hpp"
#include "record/bytes.hpp"

namespace rankbar::cli {
namespace {

using detail::format_text;

constexpr std::int64_t block_bytes = 256 << 10;
constexpr std::string_view saved_state_magic = "rankbar look";

/// In words that follow the file's name. Empty for a text.
std::string_view why_no_text(std::string_view start) {
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"))
    return "is in UTF-16, which no program's log is; convert it with iconv";
  for (const std::string_view mark : {"\x1F\x8B", "BZh9",
                                      "\xFD"
                                      "7zXZ",
                                      "\x28\xB5\x2F\xFD"}) {
    if (start.starts_with(mark)) return "is compressed; unpack it first";
  }
  const auto is_odd = [](char one) { return one >= 0 && one < '\a'; };
  return std::ranges::count_if(start, is_odd) > std::ssize(start) / 200 ? "is binary, and so no log"
                                                                        : "";
}

double seconds_of(const statx_timestamp& time) {
  return detail::real(time.tv_sec) + 1e-9 * time.tv_nsec;
}

std::string_view whole_lines_of(std::string_view block) {
  return block.substr(0, block.find_last_of("\n\r") + 1);
}

}  // namespace

Given ReadingOptions::given() const {
  return {total ? std::optional(detail::real(*total)) : source, source.has_value(), target,
          limit ? std::optional(detail::real(*limit)) : std::nullopt};
}

std::shared_ptr<const ProgressRules> ReadingOptions::rules(Programs& programs,
                                                           const std::string& name_of_match) const {
  if (match) return std::make_shared<const ProgressRules>(rules_for_match(*match, name_of_match));
  return as ? programs.files[programs.index_of(*as)]->rules() : nullptr;
}

LogFile::LogFile(std::filesystem::path path, std::shared_ptr<Programs> programs,
                 ReadingOptions options, bool may_guess)
    : path_(std::move(path)),
      programs_(std::move(programs)),
      options_(std::move(options)),
      given_rules_(options_.rules(*programs_, path_.filename())),
      may_guess_(may_guess) {}

std::shared_ptr<const InputPlan> LogFile::plan_for(const ProgressReader& run) {
  constexpr double leeway = 60;  // for the clocks of two hosts, and for files that were copied
  const auto [plan, is_new] =
      plans_.try_emplace(run.rules().name + "/" + std::string(run.state().input.view()));
  if (is_new && run.rules().input) {
    // Nothing shows whether an input that changes while a program runs is meant for it.
    const bool may_be_read_again = run.rules().input->reread && run.state().ending == Ending::none;
    plan->second =
        find_plan(run, invocation_, run.rules().input->is_lammps ? bytes_at(0, 64 << 10) : "",
                  may_be_read_again ? detail::never : times_.modified_at + leeway);
  }
  return plan->second;
}

OutputReader LogFile::new_reader(const std::optional<Guess>& guess) {
  const auto find = [this](const ProgressReader& run) { return plan_for(run); };
  Given given = options_.given();
  if (given_rules_) return {given_rules_, given, find};
  if (!guess) return {programs_, given, find};
  if (!given.end) given.end = guess->end;
  return {std::make_shared<const ProgressRules>(rules_for_match(guess->pattern, path_.filename())),
          given, nullptr};
}

void LogFile::open(bool may_be_empty) try {
  // Opening a pipe would wait for a writer, and reading it would take its lines away.
  file_ = detail::File::open(path_, O_RDONLY | O_NONBLOCK);
  struct statx state {};
  if (statx(file_.descriptor(), "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &state) != 0)
    detail::throw_errno();
  if (!S_ISREG(state.stx_mode)) throw std::runtime_error("is not a regular file");
  times_ = {seconds_of(state.stx_mtime),
            (state.stx_mask & STATX_BTIME) != 0 ? seconds_of(state.stx_btime) : 0};
  size_ = static_cast<std::int64_t>(state.stx_size);
  block_size_ = state.stx_blksize;
  if (size_ == 0 && !may_be_empty) throw std::runtime_error("is empty");
  if (const std::string_view why = why_no_text(bytes_at(0, 4096)); !why.empty())
    throw std::runtime_error(std::string(why));
} catch (const std::system_error& error) {
  throw std::runtime_error("cannot be read: " + error.code().message());
}

std::string LogFile::bytes_at(std::int64_t offset, std::int64_t size) const {
  std::string bytes(static_cast<std::size_t>(std::clamp<std::int64_t>(size_ - offset, 0, size)),
                    '\0');
  const ssize_t got = pread(file_.descriptor(), bytes.data(), bytes.size(), offset);
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  return bytes;
}

/// Shows whether what has been read is still there, or the file has been written anew.
std::uint64_t LogFile::fingerprint(std::int64_t offset) const {
  const std::int64_t size = std::min<std::int64_t>(offset, 2048);
  return std::hash<std::string>{}(bytes_at(0, size) + bytes_at(offset - size, size));
}

/// Returns where the first line starts that has no end yet.
std::int64_t LogFile::read_from(std::int64_t offset, OutputReader& reader) const {
  // What is new is read line by line at its start and at its end, and skimmed in between.
  const std::int64_t skim_from = offset + 2 * block_bytes;
  const std::int64_t skim_to = size_ - 4 * block_bytes;
  Skimmer skimmer;
  std::vector<char> buffer(static_cast<std::size_t>(std::min(block_bytes, size_ - offset)));
  bool is_inside_a_line = false;
  for (std::string_view block; offset < size_;) {
    // A program says what it is as it starts, and a folder may hold many large files of data.
    if (offset >= 2 * block_bytes && reader.run() == nullptr && !may_guess_) return size_;
    const bool skims = offset >= skim_from && offset < skim_to;
    std::size_t wanted = buffer.size();
    if (skims && skimmer.needs_only_samples(reader, block)) {
      wanted = Skimmer::sample_bytes;
      offset += block_bytes;
      is_inside_a_line = true;
    }
    wanted = std::min(wanted, static_cast<std::size_t>(size_ - offset));
    const ssize_t got = pread(file_.descriptor(), buffer.data(), wanted, offset);
    if (got < 0)
      throw std::runtime_error("cannot be read: " + std::generic_category().message(errno));
    block = whole_lines_of({buffer.data(), static_cast<std::size_t>(got)});
    if (block.empty() && (got == 0 || (!skims && got < block_bytes))) break;
    std::string_view lines = block;
    if (offset == 0 && lines.starts_with("\xEF\xBB\xBF")) lines.remove_prefix(3);
    if (is_inside_a_line) lines.remove_prefix(std::min(lines.find_first_of("\n\r"), lines.size()));
    is_inside_a_line = block.empty();
    offset += block.empty() ? got : std::ssize(block);
    skims ? skimmer.skim(lines, reader) : read_lines(lines, reader);
  }
  return offset;
}

/// A guess from a short log is made again once the log has doubled.
void LogFile::update_guess(std::int64_t offset_before) {
  constexpr std::int64_t part = 128 << 10;
  if (reader_->run() != nullptr || !may_guess_) {
    guess_.reset();
    guessing_reader_.reset();
  } else if (place_.offset >= 2 * place_.size_at_guess ||
             (!guess_ && place_.offset > offset_before && offset_before < part)) {
    place_.size_at_guess = place_.offset;
    std::string sample = bytes_at(0, place_.offset > 2 * part ? part : place_.offset);
    if (place_.offset > 2 * part) {
      const std::string end = bytes_at(place_.offset - part, part);
      sample = std::string(whole_lines_of(sample)) + end.substr(end.find_first_of("\n\r") + 1);
    }
    const std::optional<Guess> before = std::exchange(guess_, guess_progress(sample));
    if (!guess_ || !before || guess_->pattern != before->pattern) place_.looks = {};
    guessing_reader_.reset();
    if (guess_) read_from(0, guessing_reader_.emplace(new_reader(guess_)));
  } else if (guessing_reader_) {
    read_from(offset_before, *guessing_reader_);
  }
}

void LogFile::note_look() {
  if (shown_->run() == nullptr) return;
  const Progress progress = shown_->run()->progress();
  const std::array pass{shown_->state().runs, progress.pass};
  const Mark* last = place_.looks.last();
  if (std::exchange(place_.pass_of_looks, pass) != pass ||
      (last != nullptr && progress.position < last->position))
    place_.looks.clear();
  last = place_.looks.last();
  if (!progress.position || (last != nullptr && last->count == progress.count())) return;
  const auto& [residual, target, limit] = progress.convergence;
  place_.looks.add({times_.modified_at, *progress.position, progress.count(),
                    residual ? std::optional(*residual / target.value_or(1)) : std::nullopt});
}

void LogFile::read(Invocation invocation, bool may_be_empty) try {
  open(may_be_empty);
  if (invocation.arguments.empty() && !invocation_.arguments.empty()) {
    invocation_.script = std::move(invocation.script);
    invocation = invocation_;
  }
  const bool has_other_input =
      std::exchange(invocation_, invocation).arguments != invocation.arguments;
  plans_.clear();
  const bool is_rewritten =
      place_.offset > size_ || fingerprint(place_.offset) != place_.fingerprint;
  if (is_rewritten) place_ = {};
  if (!reader_ || is_rewritten || has_other_input) {
    place_.offset = place_.size_at_guess = 0;
    reader_.emplace(new_reader(std::nullopt));
  }
  reader_->find_plan_again();
  const std::int64_t before = std::exchange(place_.offset, read_from(place_.offset, *reader_));
  place_.fingerprint = fingerprint(place_.offset);
  // The lines that have just been read may show that the program has ended, and so reads no input.
  if (const ProgressReader* run = reader_->run();
      run != nullptr && run->state().ending != Ending::none && run->rules().input &&
      run->rules().input->reread) {
    plans_.clear();
    reader_->find_plan_again();
  }
  update_guess(before);

  shown_.emplace(guessing_reader_ ? *guessing_reader_ : *reader_);
  unfinished_line_ = bytes_at(place_.offset, LineSplitter::longest_line);
  if (!unfinished_line_.empty()) shown_->read_unfinished_line(unfinished_line_);
  // C's buffer is written in whole blocks of the file system. Fortran's is smaller, and ends in a
  // line.
  constexpr std::int64_t fortran_buffer = 8192;
  bytes_in_buffer_ = size_ % 4096 == 0 ? std::min(block_size_, size_)
                                       : (size_ >= fortran_buffer ? fortran_buffer : 0);
  note_look();
  file_ = {};
} catch (const std::runtime_error& error) {
  file_ = {};
  throw std::runtime_error(format_text(R"("{}" {})", path_.native(), error.what()));
}

void LogFile::read_unflushed(const std::string& bytes) {
  std::error_code gone;
  if (bytes.empty() || static_cast<std::int64_t>(std::filesystem::file_size(path_, gone)) != size_)
    return;
  read_lines(whole_lines_of(unfinished_line_ + bytes), shown_.emplace(*reader_));
}

/// Of all that the saved bytes depend on.
std::uint64_t LogFile::key() const {
  const Given given = options_.given();
  std::string all = format_text("{} {} {} {} {} {} {} {}", detail::modified_at("/proc/self/exe"),
                                options_.match.value_or(""), options_.as.value_or(""),
                                given.is_time, given.end.value_or(-1), given.target.value_or(-1),
                                given.limit.value_or(-1), may_guess_);
  return std::hash<std::string>{}(all) ^ programs_->fingerprint;
}

std::string LogFile::saved_state() const {
  detail::ByteWriter out;
  const auto put_reader = [&](const OutputReader& reader) {
    out.put(reader.state())
        .put(reader.run() != nullptr ? reader.run()->state() : ProgressReader::State{});
  };
  out.put(key())
      .put(place_)
      .put_text(invocation_.folder.native())
      .put_text(invocation_.standard_input.native())
      .put_size(invocation_.arguments.size());
  for (const std::string& word : invocation_.arguments) out.put_text(word);
  put_reader(*reader_);
  if (guess_) {
    out.put_text(guess_->pattern).put(guess_->is_time).put(guess_->end);
    put_reader(*guessing_reader_);
  }
  return detail::with_header(saved_state_magic, out.bytes);
}

void LogFile::restore(std::string_view bytes) try {
  detail::ByteReader in = detail::after_header(saved_state_magic, bytes);
  if (in.take<std::uint64_t>() != key()) return;
  const auto take_reader = [&](std::optional<OutputReader>& reader) {
    const auto state = in.take<OutputReader::State>();
    reader.emplace(new_reader(guess_)).restore(state, in.take<ProgressReader::State>());
  };
  place_ = in.take<Place>();
  invocation_.folder = in.take_text();
  invocation_.standard_input = in.take_text();
  invocation_.arguments.resize(in.take<std::uint32_t>());
  for (std::string& word : invocation_.arguments) word = in.take_text();
  take_reader(reader_);
  if (in.rest.empty()) return;
  guess_ = {in.take_text(), in.take<bool>(), in.take<std::optional<double>>()};
  take_reader(guessing_reader_);
} catch (const std::runtime_error&) {
  reader_.reset();
  place_ = {};
}

}  // namespace rankbar::cli
