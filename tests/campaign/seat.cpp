#include "campaign/seat.h"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>

#include "api/manager/peers.h"
#include "app/weftd/daemon.h"
#include "app/weftd/options.h"
#include "campaign/process.h"
#include "discovery/link.h"
#include "sm/store/sqlite_ledger.h"

namespace weft::testing {
namespace {

class ApiClient final : public http::Responder {
 public:
  ApiClient(Seat::Listener listener, Seat::Answer answer)
      : listener_(std::move(listener)), answer_(std::move(answer)) {}

  void send(http::Response response) override {
    if (answer_) answer_(response.status, *response.body);
  }

  bool stream(const std::string& /*content_type*/, std::string piece) override {
    if (piece.empty()) return true;
    const auto event = api::from_json_text<api::Event>(piece);
    if (!event.from_peer) listener_(event.kind.name, fmt::format("{}: {}; {}", event.where, event.what, event.action));
    return true;
  }

  bool connected() const override { return true; }

 private:
  Seat::Listener listener_;
  Seat::Answer answer_;
};

/// In memory where that is possible, since every change to a ledger waits for its disk.
std::filesystem::path make_scratch_folder() {
  for (const auto& parent : {std::filesystem::path("/dev/shm"), std::filesystem::temp_directory_path()}) {
    std::string name = parent / "weft-campaign-XXXXXX";
    if (mkdtemp(name.data()) != nullptr) return name;
  }
  throw Error("cannot make a state folder. Set TMPDIR");
}

}  // namespace

struct Seat::Process {
  explicit Process(Seat& seat)
      : loop(seat.loop_),
        port(loop, seat.network_.attach(seat.port)),
        daemon({loop, &port, seat.folder_, [](const config::LogConfig&) {},
                seat.lan_ != nullptr ? seat.lan_->opener(seat.host) : nullptr, seat.records_history,
                std::bind_front(&Seat::listen, &seat, std::ref(loop))},
               seat.options_, app::load_config(seat.options_)) {}
  ~Process() { loop.end_waits(); }

  ProcessLoop loop;
  ProcessPort port;
  app::Daemon daemon;
  bool stopping = false;
};

Seat::Seat(EventLoop& loop, sim::Network& network, PortKey at, uint32_t priority, Listener listener, VirtualLan* lan)
    : port(at),
      host(fmt::format("admin-{:x}", raw(at.node))),
      loop_(loop),
      network_(network),
      lan_(lan),
      listener_(std::move(listener)),
      folder_(make_scratch_folder()),
      options_{{"config", folder_ / "weft.yaml"}, {"priority", std::to_string(priority)}},
      exit_(loop) {
  std::ofstream(folder_ / "secret") << "a secret that all the managers share\n";
  std::filesystem::permissions(folder_ / "secret", std::filesystem::perms::owner_read);
}

Seat::~Seat() {
  crash();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void Seat::write_file(const std::string& yaml) { std::ofstream(folder_ / "weft.yaml") << yaml; }

void Seat::start() {
  options_.erase("metrics");
  if (!polls_counters) options_.add("metrics", "off");
  process_ = std::make_unique<Process>(*this);
  hand_in({.method = "GET", .path = "/v1/events", .arguments = {{"follow", "true"}, {"limit", "0"}}}, {});
  process_->loop.post([this] { process_->daemon.start(); });
}

void Seat::stop() {
  if (!process_ || std::exchange(process_->stopping, true)) return;
  process_->loop.post([this] { process_->daemon.stop([this] { exit_.start({}, [this] { crash(); }); }); });
}

void Seat::crash() {
  thaw();
  exit_.cancel();
  process_.reset();
}

void Seat::freeze() {
  if (!process_ || frozen()) return;
  process_->loop.freeze();
  if (lan_ != nullptr) lan_->cut_off(host);
}

void Seat::thaw() {
  if (!frozen()) return;
  process_->loop.thaw();
  if (lan_ != nullptr) lan_->reconnect(host);
}

void Seat::post(const std::string& path, const Arguments& arguments, Answer answer, std::string body) {
  send({.method = "POST", .path = path, .arguments = arguments, .body = std::move(body)}, std::move(answer));
}

void Seat::get(const std::string& path, const Arguments& arguments, Answer answer) const {
  send({.method = "GET", .path = path, .arguments = arguments}, std::move(answer));
}

void Seat::run(EventLoop::Job job) const {
  if (running()) process_->loop.post(std::move(job));
}

void Seat::send(http::Request request, Answer answer) const {
  // A daemon that is being destroyed may still refuse what is open.
  const Answer while_running = [this, answer = std::move(answer)](int status, const std::string& body) {
    if (running()) answer(status, body);
  };
  run([this, request = std::move(request), while_running] { hand_in(request, while_running); });
}

void Seat::hand_in(http::Request request, Answer answer) const {
  request.trusted = true;
  process_->daemon.api().handle(std::move(request), std::make_shared<ApiClient>(listener_, std::move(answer)));
}

std::shared_ptr<discovery::Listener> Seat::listen(EventLoop& loop, const discovery::Address& address,
                                                  Accept accept) const {
  if (on_listening) loop.post([this, accept = std::move(accept)] { on_listening(accept); });
  auto listener = std::make_shared<discovery::Listener>();
  listener->address = address;
  return listener;
}

void Seat::ask_whether_in_sync(const std::function<void(bool)>& answer) const {
  get("/v1/peers", {},
      [answer](int /*status*/, const std::string& body) { answer(api::from_json_text<api::PeerList>(body).in_sync); });
}

bool Seat::frozen() const { return running() && process_->loop.frozen(); }
std::shared_ptr<const sm::Snapshot> Seat::snapshot() const { return process_->daemon.manager()->snapshot(); }
bool Seat::is_master() const { return running() && status().state == sm::ManagerState::Master; }
sm::Status Seat::status() const { return process_->daemon.manager()->status(); }
sm::LedgerContents Seat::stored_ledger() const { return sm::SqliteLedgerStore(folder_ / sm::kLedgerFile).load(); }

bool Seat::has_alarm(sm::AlarmKind kind) const {
  return std::ranges::count(status().alarms, kind, &sm::Alarm::kind) != 0;
}

bool Seat::keeps_memberships() const { return process_->daemon.manager()->intent()->keeps_memberships(); }

bool Seat::says_it_lacks(sm::Unapplied::Part part) const {
  return std::ranges::count(status().unapplied, part, &sm::Unapplied::part) != 0;
}

}  // namespace weft::testing
