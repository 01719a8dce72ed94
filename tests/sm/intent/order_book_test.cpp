#include "sm/intent/order_book.h"

#include <gmock/gmock.h>

#include "fabric/seeded_draws.h"
#include "sim/virtual_loop.h"
#include "sm/intent/encoding.h"

namespace weft::sm {
namespace {

struct Keeper {
  Keeper(EventLoop& loop, uint64_t port)
      : ledger(loop, nullptr),
        book(loop, ledger, Guid{port}, [this](const Event& event) { events.push_back(event); }) {}

  void hear(const Keeper& other) {
    for (const auto& [subject, text] : other.book.encoded()) EXPECT_TRUE(book.merge(subject, text));
  }

  std::vector<Event> events;
  Ledger ledger;
  OrderBook book;
};

TEST(OrderBook, AnOrderOfUnknownAgeReplacesWhatItKnewAndYieldsToWhatItDidNot) {
  sim::VirtualLoop loop;
  Keeper first(loop, 1), second(loop, 2), third(loop, 3);
  first.book.give("settings", {.by = "root", .content = "old"});
  second.hear(first);
  third.hear(first);
  loop.run_for(std::chrono::seconds(1));
  first.book.give("settings", {.by = "root", .content = "reloaded"});
  loop.run_for(std::chrono::seconds(1));
  second.book.give("settings", {.by = "the configuration file", .content = "found"}, true);
  third.hear(second);
  EXPECT_EQ(third.book.find("settings")->content, "found");
  second.hear(first);
  EXPECT_EQ(second.book.find("settings")->content, "reloaded");
}

TEST(OrderBook, ManagersAgreeInWhateverOrderTheyMeet) {
  for (uint32_t seed = 1; seed <= 20; ++seed) {
    sim::VirtualLoop loop;
    SeededDraws draws(seed);
    std::array<Keeper, 3> keepers{{{loop, 1}, {loop, 2}, {loop, 3}}};
    std::map<std::string, std::string> latest;
    uint64_t given = 0;
    for (int step = 0; step < 40; ++step) {
      loop.run_for(std::chrono::seconds(1));
      Keeper& keeper = keepers[draws.below(3)];
      if (draws.below(2) == 0) {
        keeper.hear(keepers[draws.below(3)]);
        continue;
      }
      const std::string subject = std::to_string(draws.below(4));
      keeper.book.give(subject, {.by = "root", .content = latest[subject] = std::to_string(++given)});
    }
    for (const int from : {0, 1, 2, 0}) keepers[(from + 1) % 3].hear(keepers[from]);
    for (const Keeper& keeper : keepers) {
      EXPECT_EQ(keeper.book.revision(), given);
      EXPECT_EQ(keeper.book.digest(), keepers[0].book.digest());
      for (const auto& [subject, content] : latest) EXPECT_EQ(keeper.book.find(subject)->content, content);
    }
  }
}

TEST(OrderBook, OnlyOrdersThatKnewNothingOfEachOtherConflict) {
  sim::VirtualLoop loop;
  Keeper first(loop, 1), second(loop, 2);
  first.book.give("spine", {.words = "drain spine", .by = "alice"});
  second.hear(first);
  second.book.give("spine", {.standing = false, .words = "undrain spine", .by = "bob"});
  first.hear(second);
  EXPECT_FALSE(first.book.find("spine")->standing);
  EXPECT_TRUE(first.events.empty());

  first.book.give("spine", {.standing = false, .words = "undrain spine", .by = "alice"});
  loop.run_for(std::chrono::seconds(1));
  second.book.give("spine", {.words = "drain spine", .by = "bob"});
  first.hear(second);
  EXPECT_TRUE(first.book.find("spine")->standing);
  ASSERT_EQ(first.events.size(), 1U);
  EXPECT_THAT(first.events[0].what, ::testing::HasSubstr("undrain spine (by alice), and later drain spine (by bob)"));
}

TEST(OrderBook, WhatAManagerOnlyFoundYieldsToAnyOrder) {
  sim::VirtualLoop loop;
  Keeper master(loop, 1), newcomer(loop, 2);
  master.book.give("settings", {.by = "root", .content = "ordered"});
  loop.run_for(std::chrono::seconds(1));
  newcomer.book.give("settings", {.content = "its own file"});
  newcomer.hear(master);
  EXPECT_EQ(newcomer.book.find("settings")->content, "ordered");
  EXPECT_FALSE(newcomer.book.merge("settings", "{\"time_ns\": \"soon\"}"));
}

TEST(OrderBook, AnOrderWithANumberThatIsNotWholeIsDamaged) {
  const auto order_at = [](const std::string& time) {
    return decode_order(R"({"versions":[[1,1]],"time_ns":)" + time + "}");
  };
  EXPECT_TRUE(order_at("15"));
  EXPECT_FALSE(order_at("1.5"));
  EXPECT_FALSE(order_at("18934600000000000000"));
}

TEST(SubnetSettings, ComeBackWholeAndLeaveAManagersOwnAlone) {
  Settings ordered{.priority = 9, .lmc = 2, .keys = {.current = {.secret = "\xff\x01 not UTF-8"}}};
  ordered.routing.engine = "updn";
  ordered.policy.partitions = {Partition::open_default(), {.name = "blue", .key = 0x10, .service_level = 1}};
  ordered.policy.partitions[1].members.push_back({{.selector = {{"gpu*"}, {Guid{7}}}, .roles = {Role::Storage}}});
  ordered.policy.classes.push_back({.name = "storage", .matches = {{.service_ids = {{1, 2}}}}});
  const std::optional<Settings> decoded = decode_subnet_settings(encode_subnet_settings(ordered), {.priority = 3});
  ASSERT_TRUE(decoded);
  EXPECT_TRUE(decoded->policy == ordered.policy && decoded->keys == ordered.keys);
  EXPECT_EQ(std::tuple(decoded->priority, decoded->lmc, decoded->routing.engine), std::tuple(3, 2, "updn"));
  ordered.lmc = 9;
  EXPECT_FALSE(decode_subnet_settings(encode_subnet_settings(ordered), {}));
}

}  // namespace
}  // namespace weft::sm
