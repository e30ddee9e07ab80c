#include "record/rank_snapshot.hpp"

#include "record/bytes.hpp"

namespace rankbar::detail {
namespace {

constexpr std::string_view snapshot_magic = "rankbar letter\n";

void put_one(ByteWriter& out, const RankSnapshot& snapshot) {
  out.put(snapshot.ranks).put(snapshot.pid).put_text(snapshot.host).put(snapshot.period);
  out.put(snapshot.age).put_text(encode(snapshot.report));
}

RankSnapshot take_one(ByteReader& in) {
  RankSnapshot snapshot{in.take<int>(), in.take<int>(), in.take_text(), in.take<double>(), {}};
  snapshot.age = in.take<double>();
  snapshot.report = decode_report(in.take(in.take<std::uint32_t>()));
  const int rank = snapshot.report.rank;
  if (rank < 0 || rank >= snapshot.ranks || snapshot.ranks > limits::ranks)
    throw std::runtime_error("names no rank");
  return snapshot;
}

}  // namespace

bool is_last(const RankSnapshot& snapshot) {
  const NewsTable<JobRecord>& news = snapshot.report.news.of<JobRecord>();
  return news.contains(job_key) && news.at(job_key).now.value.counts.closed > 0;
}

std::string encode(const RankSnapshot& snapshot) {
  ByteWriter out;
  put_one(out, snapshot);
  for (const RankSnapshot& relayed : snapshot.relayed) put_one(out, relayed);
  return with_header(snapshot_magic, out.bytes);
}

RankSnapshot decode_snapshot(std::string_view bytes) {
  ByteReader in = after_header(snapshot_magic, bytes);
  RankSnapshot snapshot = take_one(in);
  while (!in.rest.empty()) {
    if (snapshot.relayed.emplace_back(take_one(in)).ranks != snapshot.ranks)
      throw std::runtime_error("mixes the ranks of two jobs");
  }
  return snapshot;
}

}  // namespace rankbar::detail
