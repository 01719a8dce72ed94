#include "discovery/store.h"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/format.h>
#include <sqlite3.h>

#include <iterator>
#include <sstream>

namespace weft::discovery {
namespace {

constexpr int kStoreApplicationId = 0x5766744E;  // "WftN"
constexpr const char* kStoreSchema = R"(
  CREATE TABLE entries (
    nqn TEXT NOT NULL, transport INTEGER NOT NULL, address TEXT NOT NULL, port INTEGER NOT NULL,
    kind INTEGER NOT NULL, provider INTEGER NOT NULL, pkey INTEGER NOT NULL, port_guid INTEGER NOT NULL,
    port_id INTEGER NOT NULL, controller_id INTEGER NOT NULL, admin_queue_size INTEGER NOT NULL,
    requirements INTEGER NOT NULL, security INTEGER NOT NULL, source INTEGER NOT NULL, owner TEXT NOT NULL,
    allowed_hosts TEXT,
    PRIMARY KEY (nqn, transport, address, port)) WITHOUT ROWID;
  CREATE TABLE hosts (
    nqn TEXT NOT NULL, transport INTEGER NOT NULL, address TEXT NOT NULL, port INTEGER NOT NULL,
    id BLOB NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL, symbolic_name TEXT NOT NULL,
    PRIMARY KEY (nqn, transport, address, port)) WITHOUT ROWID;)";

// Named, so that SQLite itself finds a schema that damage has changed.
constexpr const char* kEntryColumns =
    "nqn, transport, address, port, kind, provider, pkey, port_guid, port_id, controller_id, admin_queue_size, "
    "requirements, security, source, owner, allowed_hosts";
constexpr const char* kHostColumns = "nqn, transport, address, port, id, name, version, symbolic_name";

/// The file opens, but what it holds is not what was written.
struct DamagedStore : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Enum>
Enum enum_in(const SQLite::Column& column, Enum first, Enum last) {
  const int value = column.getInt();
  if (value < static_cast<int>(first) || value > static_cast<int>(last)) {
    throw DamagedStore(fmt::format("{} is {}", column.getName(), value));
  }
  return static_cast<Enum>(value);
}

/// SQLite has no checksums, so these two look at the text that hosts and operators would be given.
std::string nqn_in_row(const SQLite::Statement& row) {
  std::string nqn = row.getColumn(0).getString();
  if (!is_nqn(nqn)) throw DamagedStore("an NQN is garbled");
  return nqn;
}

Address address_in_row(const SQLite::Statement& row) try {
  const Transport transport = enum_in(row.getColumn(1), Transport::Rdma, Transport::Tcp);
  return {transport, canonical_host(transport, row.getColumn(2).getString()), row.getColumn(3)};
} catch (const Error&) {
  throw DamagedStore("an address is garbled");
}

Entry entry_in_row(const SQLite::Statement& row) {
  Entry entry{.kind = enum_in(row.getColumn(4), EntryKind::Referral, EntryKind::Subsystem),
              .nqn = nqn_in_row(row),
              .address = address_in_row(row),
              .provider = enum_in(row.getColumn(5), Provider::Unspecified, Provider::Iwarp),
              .pkey = row.getColumn(6),
              .port_guid = static_cast<uint64_t>(row.getColumn(7).getInt64()),
              .port_id = row.getColumn(8),
              .controller_id = row.getColumn(9),
              .admin_queue_size = row.getColumn(10),
              .requirements = row.getColumn(11),
              .security = row.getColumn(12),
              .source = enum_in(row.getColumn(13), Source::Operator, Source::Registration),
              .owner = row.getColumn(14).getString()};
  if (!row.getColumn(15).isNull()) {
    std::istringstream names(row.getColumn(15).getString());
    entry.allowed_hosts.emplace(std::istream_iterator<std::string>(names), std::istream_iterator<std::string>());
  }
  return entry;
}

StoreChange read_tables(SQLite::Database& database) {
  StoreChange all;
  for (SQLite::Statement row(database, fmt::format("SELECT {} FROM entries", kEntryColumns)); row.executeStep();) {
    all.entries.push_back(entry_in_row(row));
  }
  for (SQLite::Statement row(database, fmt::format("SELECT {} FROM hosts", kHostColumns)); row.executeStep();) {
    all.hosts.push_back({nqn_in_row(row), address_in_row(row), row.getColumn(4).getString(),
                         row.getColumn(5).getString(), row.getColumn(6).getString(), row.getColumn(7).getString()});
  }
  return all;
}

void bind_key(SQLite::Statement& statement, const Entry::Key& key) {
  const auto& [nqn, address] = key;
  statement.reset();
  statement.clearBindings();
  statement.bind(1, nqn);
  statement.bind(2, static_cast<int>(address.transport));
  statement.bind(3, address.host);
  statement.bind(4, int{address.port});
}

void delete_rows(SQLite::Database& database, const char* table, const std::vector<Entry::Key>& keys) {
  SQLite::Statement statement(
      database, fmt::format("DELETE FROM {} WHERE nqn = ? AND transport = ? AND address = ? AND port = ?", table));
  for (const auto& key : keys) {
    bind_key(statement, key);
    statement.exec();
  }
}

void write_entries(SQLite::Database& database, const std::vector<Entry>& entries) {
  SQLite::Statement statement(database, "REPLACE INTO entries VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)");
  for (const Entry& entry : entries) {
    bind_key(statement, entry.key());
    int column = 4;
    for (const int64_t number : std::initializer_list<int64_t>{
             static_cast<int>(entry.kind), static_cast<int>(entry.provider), entry.pkey,
             static_cast<int64_t>(entry.port_guid), entry.port_id, entry.controller_id, entry.admin_queue_size,
             entry.requirements, entry.security, static_cast<int>(entry.source)}) {
      statement.bind(++column, number);
    }
    statement.bind(++column, entry.owner);
    if (entry.allowed_hosts) statement.bind(++column, fmt::format("{}", fmt::join(*entry.allowed_hosts, " ")));
    statement.exec();
  }
}

void write_hosts(SQLite::Database& database, const std::vector<HostRecord>& hosts) {
  SQLite::Statement statement(database, "REPLACE INTO hosts VALUES (?,?,?,?,?,?,?,?)");
  for (const HostRecord& host : hosts) {
    bind_key(statement, host.key());
    statement.bind(5, host.id.data(), static_cast<int>(host.id.size()));
    statement.bind(6, host.name);
    statement.bind(7, host.version);
    statement.bind(8, host.symbolic_name);
    statement.exec();
  }
}

void write_change(SQLite::Database& database, const StoreChange& change) {
  delete_rows(database, "entries", change.removed_entries);
  delete_rows(database, "hosts", change.removed_hosts);
  write_entries(database, change.entries);
  write_hosts(database, change.hosts);
}

/// The last three are what our fixed statements get when the stored schema is not ours.
void throw_if_damage(const SQLite::Exception& error) {
  for (const int code : {SQLITE_CORRUPT, SQLITE_NOTADB, SQLITE_ERROR, SQLITE_CONSTRAINT, SQLITE_MISMATCH}) {
    if (error.getErrorCode() == code) throw DamagedStore(plain_text(error.what()));
  }
}

bool has_moved(const SQLite::Database& database) {
  int moved = 0;
  sqlite3_file_control(database.getHandle(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

}  // namespace

Store::Store(std::filesystem::path file, std::function<StoreChange()> committed)
    : file_(std::move(file)), committed_(std::move(committed)) {}

Store::~Store() = default;

StoreChange Store::load(std::string& trouble) {
  try {
    if (!std::filesystem::exists(file_)) return {};  // The first change makes it.
    try {
      StoreChange all = open_and_read();
      loaded_ = true;
      return all;
    } catch (const DamagedStore& damage) {
      trouble = set_aside(damage) + "; add or register its entries again";
    }
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    trouble =
        fmt::format("cannot open {}: {}; registrations are refused until that is mended", file_.string(), error.what());
  }
  return {};
}

StoreChange Store::open_and_read() try {
  constexpr int kBusyMilliseconds = 2000;
  auto database = std::make_unique<SQLite::Database>(file_.empty() ? ":memory:" : file_.string(),
                                                     SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE, kBusyMilliseconds);
  const auto writable = [&] { return sqlite3_db_readonly(database->getHandle(), "main") == 0; };
  const bool opened_writable = writable();
  const int format = database->execAndGet("PRAGMA user_version").getInt();
  const int application = database->execAndGet("PRAGMA application_id").getInt();
  const bool blank = application == 0 && database->execAndGet("SELECT count(*) FROM sqlite_schema").getInt() == 0;
  if (!blank && (application != kStoreApplicationId || format < 1)) throw DamagedStore("it is some other database");
  if (!blank && format > kFormat) {
    throw Error(fmt::format("{} has format {}, but this version of Weft reads up to {}; upgrade, or move the file away",
                            file_.string(), format, kFormat));
  }
  if (writable() != opened_writable) throw DamagedStore("its header is garbled");
  const std::string verdict = database->execAndGet("PRAGMA quick_check(1)").getString();
  if (verdict != "ok") throw DamagedStore(plain_text(verdict));
  database->exec("PRAGMA synchronous = EXTRA");
  if (blank) {
    database->exec(fmt::format("BEGIN; {} PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT", kStoreSchema,
                               kStoreApplicationId, kFormat));
  }
  StoreChange all = read_tables(*database);
  database_ = std::move(database);
  return all;
} catch (const SQLite::Exception& error) {
  throw_if_damage(error);
  throw;
}

std::string Store::set_aside(const std::exception& damage) {
  database_.reset();
  std::string aside = file_.string() + ".damaged";
  for (int copy = 2; std::filesystem::exists(aside); ++copy) aside = fmt::format("{}.damaged-{}", file_.string(), copy);
  std::filesystem::rename(file_, aside);
  std::error_code absent;
  std::filesystem::rename(file_.string() + "-journal", aside + "-journal", absent);
  return fmt::format("{} is damaged ({}) and was set aside as {}", file_.string(), damage.what(), aside);
}

void Store::reopen() {
  if (open_and_read().empty()) {
    loaded_ = lacks_commits_ = true;
  } else if (!loaded_) {
    throw Error("it could not be read at the start; restart weftd");
  }
}

void Store::write(const std::vector<StoreChange>& changes) try {
  if (database_ && has_moved(*database_)) {
    database_.reset();
    lacks_commits_ = true;
  }
  if (!database_) reopen();
  SQLite::Transaction transaction(*database_);
  if (lacks_commits_) write_change(*database_, committed_());
  for (const StoreChange& change : changes) write_change(*database_, change);
  transaction.commit();
  lacks_commits_ = false;
} catch (const SQLite::Exception& error) {
  throw_if_damage(error);
  throw;
}

std::string Store::commit(const std::vector<StoreChange>& changes) try {
  try {
    write(changes);
    return "";
  } catch (const DamagedStore& damage) {
    const std::string notice = set_aside(damage);
    write(changes);
    return notice + "; it has been written anew";
  }
} catch (const std::exception& error) {
  database_.reset();  // One that was opened for reading only would stay so.
  throw Error(fmt::format("cannot write {}: {}", file_.string(), error.what()));
}

}  // namespace weft::discovery
