#include "profiles/profile_files.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "os/file.hpp"
#include "os/format.hpp"
#include "os/replace_file.hpp"
#include "record/label.hpp"

namespace rankbar::detail {
namespace {

constexpr int profile_version = 1;
constexpr std::size_t most_profile_bytes = std::size_t{1} << 20;
constexpr std::size_t most_profiles_of_a_program = 4;
constexpr std::size_t most_profiles = 200;

std::string hash_text(const std::string& text) { return format_text("{:016x}", key_of({}, text)); }

std::string file_name_of(const RunIdentity& identity) {
  return identity.program + "-" + identity.arguments + ".json";
}

/// The newest first. An empty `program` stands for all.
std::vector<std::filesystem::path> profile_paths(const std::filesystem::path& folder,
                                                 const std::string& program) {
  const std::size_t name_length = file_name_of({hash_text(""), hash_text("")}).size();
  std::multimap<double, std::filesystem::path, std::greater<>> by_time;
  for (const std::filesystem::path& path : entries_of(folder)) {
    const std::string name = path.filename();
    if (name.size() == name_length && name.starts_with(program) && name.ends_with(".json"))
      by_time.emplace(modified_at(path), path);
  }
  std::vector<std::filesystem::path> paths;
  for (const auto& [time, path] : by_time) paths.push_back(path);
  return paths;
}

std::string profile_json(const Profile& profile, double time) {
  const auto rounded = [](double seconds) { return std::round(seconds * 1000) / 1000; };
  auto bars = nlohmann::json::array();
  for (const auto& [name, bar] : profile.bars) {
    auto points = nlohmann::json::array();
    for (const auto& [at, position, length, own] : bar.points)
      points.push_back({rounded(at), position.pass, position.ended, position.count, length,
                        rounded(own.eta), rounded(own.range)});
    bars.push_back(
        {{"name", name}, {"ranks", bar.ranks}, {"ends_short", bar.ends_short}, {"points", points}});
  }
  auto pauses = nlohmann::json::array();
  for (const Pause& pause : profile.pauses) pauses.push_back({pause.start, pause.seconds});
  const nlohmann::json json = {{"rankbar_profile", profile_version},
                               {"time", time},
                               {"duration", rounded(profile.duration)},
                               {"bars", bars},
                               {"pauses", pauses}};
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

/// What ProfileFollower relies on.
bool is_sound(const Profile& profile) {
  const auto is_amount = [](double value) { return value >= 0 && value < 1e19; };
  const auto is_time = [&](double time) { return time >= 0 && time <= profile.duration; };
  std::size_t points = 0;
  for (const auto& [name, bar] : profile.bars) {
    points += bar.points.size();
    if (bar.points.empty() || !std::ranges::is_sorted(bar.points, {}, &ProfilePoint::time) ||
        !std::ranges::is_sorted(bar.points, {}, &ProfilePoint::position))
      return false;
    for (const auto& [time, position, length, own] : bar.points) {
      if (!is_time(time) || !is_amount(position.count) || !(own.eta >= 0 && own.range >= 0) ||
          position.pass < 1)
        return false;
    }
  }
  return profile.duration >= 1 && profile.duration < 1e9 && points > 0 &&
         points <= Profile::most_points &&
         std::ranges::all_of(profile.pauses, is_time, &Pause::seconds);
}

/// The JSON library would convert any number, also one that no integer can hold.
template <class Integer>
Integer integer_of(const nlohmann::json& json) {
  if (!json.is_number_integer()) throw std::runtime_error("not an integer");
  return json.get<Integer>();
}

/// The script, the module or the code that a Python interpreter runs, also through rankbar.
std::optional<std::string> python_script_in(const Strings& command) {
  for (std::size_t i = 1; i < command.size(); ++i) {
    const std::string& word = command[i];
    if (word == "-") break;
    if (!word.starts_with('-')) return word;
    if (word == "--check-hash-based-pycs") ++i;
    // Options may be joined, and the value of the last one may follow at once, as in -uWignore.
    const std::size_t option =
        word.starts_with("--") ? std::string::npos : word.find_first_of("cmWX");
    if (option == std::string::npos) continue;
    std::string value = word.substr(option + 1);
    if (value.empty() && i + 1 < command.size()) value = command[++i];
    if (word[option] == 'c' || (word[option] == 'm' && value != "rankbar")) return value;
  }
  return std::nullopt;
}

std::optional<StoredProfile> read_profile(const std::filesystem::path& path) try {
  FileVersion any;
  const auto json =
      nlohmann::json::parse(read_if_changed(path, most_profile_bytes, any).value_or(""));
  if (json.at("rankbar_profile") != profile_version) return std::nullopt;
  StoredProfile stored{.profile = {}, .time = std::max(0.0, json.at("time").get<double>())};
  Profile& profile = stored.profile;
  profile.duration = json.at("duration");
  for (const auto& given : json.at("bars")) {
    BarProfile& bar = profile.bars[given.at("name")] = {
        integer_of<int>(given.at("ranks")), given.at("ends_short"), {}};
    for (const auto& point : given.at("points"))
      bar.points.push_back({point.at(0),
                            {integer_of<std::int64_t>(point.at(1)), point.at(2), point.at(3)},
                            point.at(4),
                            {point.at(5), point.at(6)}});
  }
  for (const auto& pause : json.at("pauses")) profile.pauses.push_back({pause.at(0), pause.at(1)});
  return is_sound(profile) ? std::optional(std::move(stored)) : std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;  // the next run that ends well replaces it
}

}  // namespace

std::optional<RunIdentity> RunIdentity::of(const Strings& command, const std::string& job,
                                           const std::string& input) {
  if (command.empty()) return std::nullopt;
  const auto file_name = [](const std::string& path) { return path.substr(path.rfind('/') + 1); };
  std::string program = file_name(command[0]);
  if (program.starts_with("python")) {
    const auto script = python_script_in(command);
    if (!script) return std::nullopt;
    program = file_name(*script);
  }
  std::string arguments = input;
  for (const std::string& word : command) arguments += '\0' + word;
  return RunIdentity{hash_text(program + '\0' + job), hash_text(arguments)};
}

std::vector<StoredProfile> load_profiles(const std::filesystem::path& folder,
                                         const RunIdentity& identity) {
  std::vector<StoredProfile> profiles;
  for (const std::filesystem::path& path : profile_paths(folder, identity.program)) {
    const bool has_same_arguments = path.filename() == file_name_of(identity);
    if (profiles.size() >= most_profiles_of_a_program && !has_same_arguments) continue;
    auto stored = read_profile(path);
    if (!stored) continue;
    stored->has_same_arguments = has_same_arguments;
    profiles.insert(has_same_arguments ? profiles.begin() : profiles.end(), *std::move(stored));
  }
  return profiles;
}

void save_profile(const std::filesystem::path& folder, const RunIdentity& identity,
                  const Profile& profile, double time) {
  make_private_folders(folder);
  replace_private_file(folder / file_name_of(identity), profile_json(profile, time));
  const auto keep_newest = [&](const std::string& program, std::size_t most) {
    const std::vector<std::filesystem::path> paths = profile_paths(folder, program);
    std::error_code ignored;  // another job may be removing the same
    for (std::size_t i = most; i < paths.size(); ++i) std::filesystem::remove(paths[i], ignored);
  };
  keep_newest(identity.program, most_profiles_of_a_program);
  keep_newest("", most_profiles);
}

}  // namespace rankbar::detail
