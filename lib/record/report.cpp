#include "record/report.hpp"

#include <cstring>

namespace rankbar::detail {
namespace {

template <class T>
void put(std::string& bytes, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void put_size(std::string& bytes, std::size_t size) {
  put(bytes, static_cast<std::uint32_t>(size));
}

std::string_view take(std::string_view& bytes, std::size_t size) {
  if (bytes.size() < size) throw std::runtime_error("the report is cut short");
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return taken;
}

template <class T>
T take(std::string_view& bytes) {
  T value;
  std::memcpy(&value, take(bytes, sizeof value).data(), sizeof value);
  return value;
}

}  // namespace

std::size_t encoded_bytes(const Label& label) {
  return 2 * sizeof(Key) + sizeof(Named) + sizeof(std::uint8_t) + label.text.size();
}

std::string encode(const Report& report) {
  std::string bytes;
  put(bytes, report.rank);
  for_each_part([&]<class Part>() {
    put_size(bytes, report.news.of<Part>().size());
    for (const auto& [key, news] : report.news.of<Part>()) {
      put(bytes, key);
      put(bytes, news.now);
      put_size(bytes, news.before.size());
      for (const Share<Part>& share : news.before) put(bytes, share);
    }
  });
  put_size(bytes, report.labels.size());
  for (const auto& [key, label] : report.labels) {
    put(bytes, key);
    put(bytes, label.bar);
    put(bytes, label.kind);
    put(bytes, static_cast<std::uint8_t>(label.text.size()));
    bytes += label.text;
  }
  return bytes;
}

Report decode_report(std::string_view bytes) {
  Report report;
  report.rank = take<int>(bytes);
  for_each_part([&]<class Part>() {
    for (auto entries = take<std::uint32_t>(bytes); entries > 0; --entries) {
      News<Part>& news = report.news.of<Part>()[take<Key>(bytes)];
      news.now = take<Share<Part>>(bytes);
      for (auto shares = take<std::uint32_t>(bytes); shares > 0; --shares) {
        news.before.push_back(take<Share<Part>>(bytes));
      }
    }
  });
  for (auto labels = take<std::uint32_t>(bytes); labels > 0; --labels) {
    Label& label = report.labels[take<Key>(bytes)];
    label.bar = take<Key>(bytes);
    label.kind = take<Named>(bytes);
    label.text = take(bytes, take<std::uint8_t>(bytes));
  }
  if (!bytes.empty()) throw std::runtime_error("the report has bytes after its end");
  return report;
}

}  // namespace rankbar::detail
