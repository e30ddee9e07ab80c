#include "record/report.hpp"

#include "record/bytes.hpp"

namespace rankbar::detail {

std::size_t encoded_bytes(const Label& label) {
  return 2 * sizeof(Key) + sizeof(NameKind) + sizeof(std::uint8_t) + label.text.size();
}

std::string encode(const Report& report) {
  ByteWriter out;
  out.put(report.rank);
  for_each_part([&]<class Part>() {
    out.put_size(report.news.of<Part>().size());
    for (const auto& [key, news] : report.news.of<Part>()) {
      out.put(key).put(news.now).put_size(news.before.size());
      for (const Share<Part>& share : news.before) out.put(share);
    }
  });
  out.put_size(report.labels.size());
  for (const auto& [key, label] : report.labels)
    out.put(key).put(label.bar).put(label.kind).put_text<std::uint8_t>(label.text);
  return std::move(out.bytes);
}

Report decode_report(std::string_view bytes) {
  ByteReader in{bytes};
  Report report;
  report.rank = in.take<int>();
  for_each_part([&]<class Part>() {
    for (auto entries = in.take<std::uint32_t>(); entries > 0; --entries) {
      News<Part>& news = report.news.of<Part>()[in.take<Key>()];
      news.now = in.take<Share<Part>>();
      for (auto shares = in.take<std::uint32_t>(); shares > 0; --shares)
        news.before.push_back(in.take<Share<Part>>());
    }
  });
  for (auto labels = in.take<std::uint32_t>(); labels > 0; --labels) {
    Label& label = report.labels[in.take<Key>()];
    label.bar = in.take<Key>();
    label.kind = in.take<NameKind>();
    label.text = in.take_text<std::uint8_t>();
  }
  if (!in.rest.empty()) throw std::runtime_error("has bytes after its end");
  return report;
}

}  // namespace rankbar::detail
