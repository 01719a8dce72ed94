#include <SQLiteCpp/SQLiteCpp.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <future>
#include <random>
#include <thread>

#include "sm/rig.h"
#include "sm/store/event_store.h"
#include "sm/store/lid_record.h"
#include "sm/store/sqlite_ledger.h"
#include "support/paths.h"

namespace weft::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string bytes_of(const std::filesystem::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

class StoredState : public ::testing::Test {
 protected:
  sm::LedgerContents stored() const { return sm::SqliteLedgerStore(file).load(); }

  const ScratchFolder folder;
  const std::filesystem::path file = folder.path() / sm::kLedgerFile;
  const std::filesystem::path events = folder.path() / sm::kEventsFile;
};

TEST_F(StoredState, TheLedgerKeepsAnyBytesInAPrivateFile) {
  const std::string odd("a'\0\xff\"; --", 9);
  sm::SqliteLedgerStore(file).write({{"s", odd, odd}, {"s", "gone", "1"}, {"s", "gone", std::nullopt}, {"t", "", ""}});
  EXPECT_EQ(stored(), (sm::LedgerContents{{"s", {{odd, odd}}}, {"t", {{"", ""}}}}));
  EXPECT_EQ(std::filesystem::status(file).permissions(),
            std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
}

/// Stores rising numbers under many keys at once, and reports each that was acknowledged.
[[noreturn]] void count_until_killed(const std::filesystem::path& file, int report, int first) {
  sm::SqliteLedgerStore store(file);
  for (int number = first;; ++number) {
    std::vector<sm::LedgerChange> changes;
    changes.reserve(200);
    for (int key = 0; key < 200; ++key) changes.push_back({"s", fmt::format("{:0100}", key), std::to_string(number)});
    store.write(changes);
    if (write(report, &number, sizeof number) < 0) _exit(1);
  }
}

TEST_F(StoredState, SigkillAtRandomMomentsLosesNothingAcknowledgedAndTearsNoWrite) {
  std::mt19937 random(1);
  int found = 0;
  for (int round = 0; round < 30; ++round) {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    const pid_t writer = fork();
    ASSERT_GE(writer, 0);
    if (writer == 0) count_until_killed(file, ends[1], found + 1);
    close(ends[1]);
    int acknowledged = found;
    const auto next_report = [&] { return read(ends[0], &acknowledged, sizeof acknowledged) > 0; };
    if (round >= 5) next_report();  // The first rounds may hit the making of the file.
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 8000));
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
    while (next_report()) continue;
    close(ends[0]);

    sm::SqliteLedgerStore store(file);
    ASSERT_EQ(store.notice(), "");
    const sm::LedgerSection section = store.load()["s"];
    found = section.empty() ? 0 : std::stoi(section.begin()->second);
    ASSERT_GE(found, acknowledged);
    ASSERT_EQ(section.size(), found == 0 ? 0U : 200U);
    for (const auto& [key, value] : section) ASSERT_EQ(value, std::to_string(found));
  }
  EXPECT_GE(found, 25);
}

/// No file of this process can grow past `bytes` while it lives.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;

 private:
  rlimit before_{};
  sighandler_t handler_;
};

TEST_F(StoredState, AWriteThatFindsNoRoomChangesNothingAndWorksLater) {
  sm::SqliteLedgerStore store(file);
  store.write({{"s", "kept", "1"}});
  const std::vector<sm::LedgerChange> large{{"s", "kept", "2"}, {"s", "large", std::string(100'000, 'x')}};
  for (const rlim_t room : {0, 1000, 20'000}) {
    {
      const FileSizeLimit full(room);
      EXPECT_THAT([&] { store.write(large); }, ThrowsMessage<Error>(HasSubstr("cannot write")));
    }
    EXPECT_EQ(stored(), (sm::LedgerContents{{"s", {{"kept", "1"}}}}));
  }
  store.write(large);
  EXPECT_EQ(stored()["s"]["kept"], "2");
}

TEST_F(StoredState, ADamagedLedgerIsSetAsideAndNeverOverwritten) {
  sm::SqliteLedgerStore(file).write({{"lids", "host", "LID 17"}});
  const std::string sound = bytes_of(file);
  std::string flipped = sound;
  flipped[flipped.find("LID 17") + 5] = '8';
  const std::vector<std::string> damages{"not a database, whatever else it is", sound.substr(0, 4096), flipped};
  for (const std::string& damage : damages) {
    std::ofstream(file, std::ios::binary) << damage;
    sm::SqliteLedgerStore store(file);
    EXPECT_THAT(store.notice(), HasSubstr("set aside"));
    EXPECT_TRUE(store.load().empty());
    store.write({{"lids", "new", "1"}});
    EXPECT_EQ(stored()["lids"].size(), 1U);
  }
  EXPECT_EQ(bytes_of(file.string() + ".damaged"), damages[0]);
  EXPECT_EQ(bytes_of(file.string() + ".damaged-2"), damages[1]);
  EXPECT_EQ(bytes_of(file.string() + ".damaged-3"), damages[2]);
}

TEST_F(StoredState, ALedgerWithAnyByteChangedIsReadRightOrSetAside) {
  std::vector<sm::LedgerChange> changes;
  changes.reserve(200);
  for (int key = 0; key < 200; ++key) changes.push_back({"lids", std::to_string(key), fmt::format("{:30}", key)});
  sm::SqliteLedgerStore(file).write(changes);
  const sm::LedgerContents truth = stored();
  const std::string sound = bytes_of(file);
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    std::string damaged = sound;
    const size_t place = 100 + random() % (damaged.size() - 100);  // Past the header, which holds the version.
    damaged[place] = static_cast<char>(damaged[place] ^ (1 << random() % 8));
    std::ofstream(file, std::ios::binary) << damaged;
    sm::SqliteLedgerStore store(file);
    ASSERT_TRUE(store.load() == (store.notice().empty() ? truth : sm::LedgerContents{})) << place;
  }
}

TEST_F(StoredState, ALedgerThatIsRemovedOrRuinedWhileInUseIsMadeAnewInFull) {
  sm::SqliteLedgerStore store(file);
  store.write({{"s", "first", "1"}});
  std::filesystem::remove(file);
  store.write({{"s", "second", "2"}});
  EXPECT_EQ(stored()["s"].size(), 2U);
  std::ofstream(file) << std::string(5000, 'x');
  store.write({{"s", "third", "3"}});
  EXPECT_EQ(stored()["s"].size(), 3U);
  EXPECT_EQ(bytes_of(file.string() + ".damaged"), std::string(5000, 'x'));
}

TEST_F(StoredState, ANewerFormatIsRefusedAndLeftAlone) {
  sm::SqliteLedgerStore(file).write({{"s", "k", "v"}});
  sm::EventStore(events).add({});
  for (const auto& each : {file, events}) {
    SQLite::Database(each.string(), SQLite::OPEN_READWRITE).exec("PRAGMA user_version = 9");
  }
  const std::string before = bytes_of(file);
  EXPECT_THAT([&] { stored(); }, ThrowsMessage<Error>(HasSubstr("format 9, from a newer Weft")));
  EXPECT_THAT([&] { const sm::EventStore store(events); }, ThrowsMessage<Error>(HasSubstr("newer Weft")));
  EXPECT_EQ(bytes_of(file), before);
}

TEST_F(StoredState, EventsAreBoundedAndNumberedAcrossRestarts) {
  for (int run = 0; run < 3; ++run) {
    sm::EventStore store(events, 5);
    for (int count = 0; count < 4; ++count)
      store.add({.kind = sm::event_kind_named(count == 3 ? "last" : "other"), .where = "leaf1"});
  }
  const sm::EventStore store(events, 100);
  const auto all = store.find({});
  ASSERT_EQ(all.size(), 5U);
  EXPECT_EQ(all.front().id, 8U);
  EXPECT_EQ(all.back().id, 12U);
  EXPECT_EQ(store.find({.kind = "last", .text = "leaf"}).size(), 2U);
}

TEST_F(StoredState, EventsOfJobsPushOutOnlyEachOther) {
  const auto places = [](const sm::EventStore& store) {
    std::string all;
    for (const sm::StoredEvent& stored : store.find({})) all += stored.event.where + " ";
    return all;
  };
  sm::EventStore peer({}, 8, {Guid{2}, "standby"}), late_peer({}, 8, {Guid{3}, "another"});
  for (const char* cable : {"a", "b", "c"}) {
    sm::EventStore store(events, 8, {Guid{1}, "master"});
    store.watch([&](const sm::StoredEvent& stored) { peer.merge(stored); });
    store.add({.kind = sm::EventKind::LinkDown, .where = cable});
    for (int job = 0; job < 20; ++job) {
      for (const auto kind : {sm::EventKind::JobStarted, sm::EventKind::JobEnded})
        store.add({.kind = kind, .where = cable + std::to_string(job)});
    }
  }
  EXPECT_EQ(SQLite::Database(events.string()).execAndGet("SELECT count(*) FROM events").getInt(), 5);
  sm::EventStore store(events, 8, {Guid{1}, "master"});
  for (const sm::StoredEvent& stored : store.beyond(late_peer.marks())) late_peer.merge(stored);
  for (const sm::EventStore* each : {&store, &peer, &late_peer}) EXPECT_EQ(places(*each), "a b c c19 c19 ");
  EXPECT_TRUE(store.beyond(peer.marks()).empty());

  for (int count = 0; count < 7; ++count) store.add({.kind = sm::EventKind::LinkUp, .where = "d"});
  EXPECT_EQ(places(store), "c c19 c19 d d d d d d d ");
}

TEST_F(StoredState, AHostsComplaintsPushOutNoOrder) {
  {
    sm::EventStore store(events, 4);
    store.add({.kind = sm::EventKind::Command, .by = "alice"});
    for (int count = 0; count < 20; ++count) {
      for (const auto kind : {sm::EventKind::KeyViolation, sm::EventKind::RequestRefused}) store.add({.kind = kind});
    }
  }
  EXPECT_EQ(SQLite::Database(events.string()).execAndGet("SELECT count(*) FROM events").getInt(), 5);
  EXPECT_EQ(sm::EventStore(events, 4).find({}).front().event.by, "alice");
}

TEST_F(StoredState, FlushedEventsAreInTheFile) {
  sm::EventStore store(events);
  for (int count = 1; count <= 5; ++count) {
    store.add({.kind = sm::EventKind::Command});
    const auto flushed = std::make_shared<std::promise<void>>();
    const std::future<void> written = flushed->get_future();
    store.flush([flushed] { flushed->set_value(); });
    written.wait();
    EXPECT_EQ(SQLite::Database(events.string()).execAndGet("SELECT count(*) FROM events").getInt(), count);
  }
}

TEST_F(StoredState, EventsOfFormat1BecomeThisManagersOwnAndSurviveTheUpgrade) {
  std::filesystem::copy_file(source_path("tests/system/stored/format-1/events.db"), events);
  const size_t count = SQLite::Database(events.string()).execAndGet("SELECT count(*) FROM events").getUInt();
  const sm::EventOrigin own{Guid{0x8000'0000'0000'0007}, "admin1"};
  const auto before = sm::EventStore(events, 100, own).find({});
  ASSERT_EQ(before.size(), count);
  sm::EventStore(events, 100, own).add({.by = "alice"});
  EXPECT_EQ(SQLite::Database(events.string()).execAndGet("PRAGMA user_version").getInt(), 2);

  const sm::EventStore store(events);
  const auto after = store.beyond({});
  ASSERT_EQ(after.size(), count + 1);
  const auto fields = [](const sm::StoredEvent& stored) {
    const sm::Event& event = stored.event;
    return std::tie(stored.id, stored.stamp, event.time, event.severity, event.kind, event.where, event.what,
                    event.action, event.took);
  };
  for (size_t index = 0; index < count; ++index) {
    EXPECT_TRUE(fields(after[index]) == fields(before[index])) << index;
    EXPECT_EQ(std::tie(after[index].origin.port, after[index].origin.host), std::tie(own.port, own.host));
  }
  EXPECT_EQ(after.back().event.by, "alice");
  EXPECT_EQ(store.notice(), "");
}

TEST_F(StoredState, DamagedEventsAreSetAside) {
  std::ofstream(events) << std::string(5000, 'x');
  sm::EventStore store(events);
  EXPECT_THAT(store.notice(), HasSubstr("events.db.damaged"));
  EXPECT_EQ(store.add({}).id, 1U);
}

TEST_F(StoredState, EventsWithAnotherSchemaOrAnImpossibleNumberAreSetAside) {
  for (const char* damage : {"ALTER TABLE events DROP COLUMN took_ns", "UPDATE events SET id = -1"}) {
    sm::EventStore(events).add({});
    SQLite::Database(events.string(), SQLite::OPEN_READWRITE).exec(damage);
    EXPECT_THAT(sm::EventStore(events).notice(), HasSubstr("set aside")) << damage;
  }
}

TEST_F(StoredState, NoDamageToTheHeaderStopsWritingForGood) {
  sm::SqliteLedgerStore(file).write({{"s", "old", "1"}});
  const std::string sound = bytes_of(file);
  for (size_t place = 0; place < 100; ++place) {
    if (place >= 60 && place < 64) continue;  // The format's version, which would then be a newer one.
    std::string damaged = sound;
    damaged[place] = static_cast<char>(damaged[place] ^ 4);
    std::ofstream(file, std::ios::binary) << damaged;
    sm::SqliteLedgerStore store(file);
    ASSERT_NO_THROW(store.write({{"s", "new", "2"}})) << place;
    ASSERT_EQ(stored()["s"].size(), store.notice().empty() ? 2U : 1U) << place;
  }
}

TEST(FullDisk, RepairsGoOnUnderAnAlarmAndNothingUnstoredIsPromised) {
  Rig rig("tree2 4");
  const PortKey late = rig.network.fabric()->key(rig.network.fabric()->endpoints().back());
  ASSERT_NE(late, rig.network.default_port());
  rig.network.unplug(late);
  Daemon& daemon = rig.bring_up();
  daemon.store->full = true;

  const sm::CommandResult drain = rig.command([&](auto done) { daemon.manager.drain(rig.port("spine", 2), done); });
  EXPECT_FALSE(drain.ok);
  EXPECT_THAT(drain.message, HasSubstr("not stored"));
  EXPECT_THAT(daemon.alarm("store_failing"), HasSubstr("the disk is full"));
  rig.command([&](auto done) { daemon.manager.undrain(rig.port("spine", 2), done); });
  rig.network.unplug(rig.port("spine", 1));
  rig.loop.run_for(std::chrono::seconds(2));
  EXPECT_EQ(rig.fault(), "");
  EXPECT_THAT(daemon.alarm("store_failing"), HasSubstr("the disk is full"));

  rig.network.plug(late);
  rig.loop.run_for(std::chrono::seconds(5));
  EXPECT_EQ(rig.lid(late), kNoLid);
  daemon.store->full = false;
  rig.loop.run_for(std::chrono::seconds(5));
  EXPECT_EQ(rig.fault(), "");
  EXPECT_EQ(daemon.alarm("store_failing"), "");
  EXPECT_EQ(daemon.store->contents[sm::kLidSection].size(), rig.lids().size());
}

}  // namespace
}  // namespace weft::testing
