#include "record/rank_snapshot.hpp"

#include "record/bytes.hpp"

namespace rankbar::detail {
namespace {

constexpr std::string_view snapshot_magic = "rankbar letter\n";

}  // namespace

bool is_last(const RankSnapshot& snapshot) {
  const NewsTable<JobRecord>& news = snapshot.report.news.of<JobRecord>();
  return news.contains(job_key) && news.at(job_key).now.value.counts.closed > 0;
}

std::string encode(const RankSnapshot& snapshot) {
  ByteWriter out;
  out.put(snapshot.ranks).put(snapshot.pid).put_text(snapshot.host).put(snapshot.period);
  return with_header(snapshot_magic, out.append(encode(snapshot.report)).bytes);
}

RankSnapshot decode_snapshot(std::string_view bytes) {
  ByteReader in = after_header(snapshot_magic, bytes);
  RankSnapshot snapshot{in.take<int>(), in.take<int>(), in.take_text(), in.take<double>(), {}};
  snapshot.report = decode_report(in.rest);
  const int rank = snapshot.report.rank;
  if (rank < 0 || rank >= snapshot.ranks || snapshot.ranks > limits::ranks)
    throw std::runtime_error("names no rank");
  return snapshot;
}

}  // namespace rankbar::detail
