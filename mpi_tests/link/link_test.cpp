#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "support/fake_clock.hpp"
#include "support/test_link.hpp"

namespace rankbar::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

RC_GTEST_PROP(Connection, DeliversEachMessageOnceThoughDatagramsAreLostRepeatedAndLate,
              (unsigned seed)) {
  std::mt19937 random(seed);
  const LinkKey key{1};
  std::array<Connection, 2> ends{Connection({}, 0.03), Connection({}, 0.03)};
  std::multimap<double, std::pair<std::size_t, std::string>> under_way;
  std::vector<std::string> sent;
  std::vector<std::string> received;
  for (double now = 0; received.size() < 4; now += 0.01) {
    RC_ASSERT(now < 600);
    if (sent.size() < 4 && ends[0].is_delivered(Topic::stop)) {
      std::string& message = sent.emplace_back(1 + random() % 20'000, ' ');
      std::ranges::generate(message, [&] { return static_cast<char>(random()); });
      ends[0].send(Topic::stop, message, Delivery::confirmed);
    }
    for (std::size_t from = 0; from < 2; ++from) {
      ends[from].flush(now, [&](const Datagram& datagram) {
        for (auto copies = std::array{0, 1, 1, 1, 2}[random() % 5]; copies > 0; --copies)
          under_way.insert(
              {now + 0.001 * static_cast<double>(random() % 100), {1 - from, sign(datagram, key)}});
      });
    }
    for (; !under_way.empty() && under_way.begin()->first <= now;
         under_way.erase(under_way.begin())) {
      const auto& [to, bytes] = under_way.begin()->second;
      RC_ASSERT(bytes.size() <= DatagramSocket::longest);
      const Datagram datagram = verify(bytes, key).value();
      if (!ends[to].is_new(datagram)) continue;
      if (auto message = ends[to].accept(datagram)) received.push_back(*message);
    }
  }
  RC_ASSERT(received == sent);
}

struct LinkOfThree : testing::Test {
  /// A socket from which the test itself sends to rank 0.
  DatagramSocket own_socket() const {
    return DatagramSocket::connected_to(link.server->invitation().addresses.at(0)).value();
  }
  /// Returns the number of rank 0's replies.
  int send(DatagramSocket& socket, const std::string& bytes) const {
    socket.send(bytes);
    link.server->step();
    int replies = 0;
    socket.receive([&](std::string_view /*bytes*/, const SocketAddress& /*from*/) { ++replies; });
    return replies;
  }
  std::string update_from(int rank, std::uint64_t session, const LinkKey& with) const {
    return sign({{.session = session,
                  .rank = rank,
                  .wants_reply = 1,
                  .sequence = session,
                  .piece = {1, 0},
                  .message_size = 5},
                 "hello"},
                with);
  }

  const std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
  const TestLink link{clock, 3};
  const LinkKey key = link.server->invitation().key;
};

TEST_F(LinkOfThree, ADatagramWithoutTheKeyChangesNothingAndGetsNoAnswer) {
  DatagramSocket socket = own_socket();
  const std::string good = update_from(1, 7, key);
  EXPECT_EQ(good.find(std::string(key.begin(), key.end())), std::string::npos);
  EXPECT_EQ(send(socket, update_from(1, 7, LinkKey{})), 0);
  EXPECT_EQ(send(socket, update_from(3, 7, key)) + send(socket, update_from(0, 7, key)), 0);
  for (std::size_t i = 0; i < good.size(); ++i) {
    std::string changed = good;
    changed[i] ^= 1;
    EXPECT_EQ(send(socket, changed) + send(socket, good.substr(0, i)), 0) << i;
  }
  EXPECT_EQ(link.server->unheard(), 2);
  EXPECT_THAT(link.server->receive(Topic::update), IsEmpty());
  EXPECT_EQ(send(socket, good), 1);
  EXPECT_THAT(link.server->receive(Topic::update), SizeIs(1));
}

TEST_F(LinkOfThree, AReplayedDatagramChangesNothingAndGetsNoAnswer) {
  DatagramSocket socket = own_socket();
  DatagramSocket other = own_socket();
  for (const std::uint64_t session : {7U, 8U}) {  // the second is refused
    EXPECT_EQ(send(socket, update_from(1, session, key)), 1);
    EXPECT_EQ(send(other, update_from(1, session, key)), 0);
  }
  EXPECT_THAT(link.server->receive(Topic::update), SizeIs(1));
  link.server->send(Topic::abort, 1, "now", Delivery::confirmed);
  EXPECT_EQ(send(other, ""), 0);
  EXPECT_EQ(send(socket, ""), 1);
}

TEST_F(LinkOfThree, ASecondProcessOfOneRankIsRefusedAndAnEndedRank0IsSeenToBeGone) {
  const auto first = link.end_of(2).client;
  EXPECT_EQ(link.end_of(2).client->state(), LinkClient::State::refused);
  EXPECT_EQ(first->state(), LinkClient::State::connected);
  link.server->close();
  first->send(Topic::update, 0, "last", Delivery::confirmed);
  first->step();
  EXPECT_EQ(first->state(), LinkClient::State::gone);
  EXPECT_EQ(link.end_of(1).client->state(), LinkClient::State::gone);
}

TEST_F(LinkOfThree, AnOldInvitationDoesNotHideANewOne) {
  const TestLink frozen(clock, 3);
  for (const bool old_comes_first : {true, false}) {
    const auto client = link.end_of(old_comes_first ? 1 : 2, false).client;
    client->offer((old_comes_first ? frozen : link).server->invitation());
    client->offer((old_comes_first ? link : frozen).server->invitation());
    link.server->step();
    client->step();
    EXPECT_EQ(client->invitation().value().key, key);
  }
}

TEST_F(LinkOfThree, AJobOnOneHostHasOnlyAUnixSocket) {
  ASSERT_THAT(link.server->invitation().addresses, SizeIs(1));
  EXPECT_TRUE(link.server->invitation().addresses[0].is_local());
}

TEST_F(LinkOfThree, NoRankIsBlamedDuringAFlood) {
  const std::array ranks{link.end_of(1), link.end_of(2)};
  DatagramSocket socket = own_socket();
  link.server->expect_updates(0.4);
  for (; clock->time < 30; clock->time += 0.1) {
    for (int i = 0; i < 1000 && clock->time < 20; ++i) socket.send("noise");
    if (clock->time >= 20) ranks[0].client->step();
    link.server->step();
    ASSERT_TRUE(clock->time > 22 || link.server->silence().silent.empty());
  }
  EXPECT_THAT(link.server->silence().silent, ElementsAre(2));
}

TEST(Link, FrozenRanksThatReadNothingHideNoOther) {
  const auto clock = std::make_shared<FakeClock>();
  const TestLink link(clock, 200);
  std::vector<LinkEnds> ranks;
  for (int rank = 1; rank < 200; ++rank) ranks.push_back(link.end_of(rank));
  link.server->expect_updates(0.4);
  for (; clock->time < 30; clock->time += 0.1) {
    link.server->step();
    ranks.back().client->step();
  }
  EXPECT_THAT(link.server->silence().silent, SizeIs(198));
  link.server->send(Topic::question, 199, "still there?", Delivery::confirmed);
  ranks.back().client->step();
  EXPECT_THAT(ranks.back().client->receive(Topic::question), SizeIs(1));
}

TEST(Link, SurvivesAProgramThatClosesAllDescriptorsAtEitherEnd) {
  const auto clock = std::make_shared<FakeClock>();
  const std::vector<int> before = open_descriptors();
  const TestLink link(clock, 2);
  const auto client = link.end_of(1).client;
  for (const int descriptor : open_descriptors()) {
    if (std::ranges::count(before, descriptor) == 0) close(descriptor);
  }
  link.server->expect_updates(0.4);
  client->watch_rank_0(true);
  for (; clock->time < 20; clock->time += 0.1) {
    client->step();
    link.server->step();
    ASSERT_TRUE(link.server->silence().silent.empty() && !client->unanswered());
  }
  link.server->send(Topic::question, 1, "still there?", Delivery::confirmed);
  client->step();
  EXPECT_THAT(client->receive(Topic::question), SizeIs(1));
}

TEST(Link, ARankSendsLessAndLessOftenToAFrozenRank0) {
  const auto clock = std::make_shared<FakeClock>();
  const TestLink link(clock, 3);
  const auto client = link.end_of(2).client;
  int steps = 0;
  for (double next_update = 0; clock->time < 60;
       clock->time = std::min(next_update, client->next_step())) {
    client->step();
    if (clock->time >= next_update) client->send(Topic::update, 0, "new", Delivery::confirmed);
    if (clock->time >= next_update) next_update += 1;
    if (clock->time > 30) ++steps;
  }
  EXPECT_LE(steps, 2 * 30);
}

}  // namespace
}  // namespace rankbar::detail
