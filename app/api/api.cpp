#include "app/api/api.h"

#include <fmt/format.h>

#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <map>
#include <nlohmann/json.hpp>

#include "app/words.h"
#include "fabric/types.h"

namespace weft::app {
namespace {

// The API has threads of its own, so that queries never hold up planning on the event loop's pool.
constexpr size_t kApiThreads = 4;
constexpr int kMostWaitingQueries = 128;
constexpr int kMostJsonDepth = 32;
constexpr const char* kJsonType = "application/json";

void run_handler(const Api::Handler& handler, const ApiCall& call) {
  try {
    handler(call);
  } catch (const Unavailable& error) {
    call.fail(error.what(), 503);
  } catch (const Error& error) {
    call.fail(error.what());
  } catch (const Json::exception& error) {
    call.fail(fmt::format("The request's body is not what this route takes: {}", error.what()));
  } catch (const std::exception& error) {
    call.fail(fmt::format("weftd failed to answer: {}", error.what()), 500);
  }
}

}  // namespace

ApiCall::ApiCall(HttpRequest request, std::shared_ptr<HttpResponder> responder)
    : request_(std::make_shared<HttpRequest>(std::move(request))), responder_(std::move(responder)) {}

Json ApiCall::body() const {
  if (request_->body.empty()) return nullptr;
  return Json::parse(request_->body, [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMostJsonDepth)
      throw Error(fmt::format("The request's body is nested more than {} deep.", kMostJsonDepth));
    return true;
  });
}

void ApiCall::reply(const Json& result) const { reply_text(to_text(result), true); }

void ApiCall::reply_text(std::string text, bool is_json) const {
  responder_->send(is_json ? HttpResponse::text(200, std::move(text), kJsonType)
                           : HttpResponse::text(200, std::move(text)));
}

void ApiCall::fail(const std::string& message, int status) const {
  responder_->send(HttpResponse::text(status, to_text({{"error", message}}), kJsonType));
}

bool ApiCall::stream(const Json& item) const {
  return responder_->stream("application/x-ndjson", item.is_null() ? "" : to_text(item) + "\n");
}

struct Api::State {
  struct Route {
    Handler handler;
    bool on_loop = true;
  };

  mad::EventLoop& loop;
  SnapshotSource snapshots;
  std::map<std::string, std::map<std::string, Route>> routes;  // By path, then by method.
  std::atomic<int> waiting = 0;
  boost::asio::thread_pool pool{kApiThreads};
};

Api::Api(mad::EventLoop& loop, SnapshotSource snapshots) : state_(new State{loop, std::move(snapshots)}) {}
Api::~Api() { close(); }

void Api::close() {
  state_->pool.stop();
  state_->pool.join();
}

void Api::get(std::string path, Handler handler) { state_->routes[std::move(path)]["GET"] = {std::move(handler)}; }
void Api::post(std::string path, Handler handler) { state_->routes[std::move(path)]["POST"] = {std::move(handler)}; }
std::shared_ptr<const sm::Snapshot> Api::snapshot() const { return state_->snapshots(); }

void Api::serve(const Query& query) {
  const auto handler = [this, answer = query.answer](const ApiCall& call) {
    offload(call, [answer, call, latest = snapshot()] { return answer(*latest, call.arguments()); });
  };
  state_->routes[std::string(query.path)]["GET"] = {handler, false};
}

void Api::serve(const Listing& listing) {
  const auto handler = [this, write = listing.write](const ApiCall& call) {
    run_off_loop(call, [write, latest = snapshot()](const ApiCall& same) {
      same.reply_text(write(*latest, same.arguments()), same.arguments().text("format", "json") == "json");
    });
  };
  state_->routes[std::string(listing.path)]["GET"] = {handler, false};
}

void Api::offload(const ApiCall& call, std::function<Json()> work) {
  run_off_loop(call, [work = std::move(work)](const ApiCall& same) { same.reply(work()); });
}

void Api::run_off_loop(const ApiCall& call, Handler handler) {
  if (state_->waiting >= kMostWaitingQueries) return call.fail("Too many queries are waiting. Try again.", 503);
  ++state_->waiting;
  boost::asio::post(state_->pool, [this, call, handler = std::move(handler)] {
    if (call.connected()) run_handler(handler, call);
    --state_->waiting;
  });
}

void Api::handle(HttpRequest request, std::shared_ptr<HttpResponder> responder) {
  const std::string path = request.path;
  const std::string method = request.method;
  const bool trusted = request.trusted;
  const ApiCall call(std::move(request), std::move(responder));

  const auto methods = state_->routes.find(path);
  if (methods == state_->routes.end()) {
    std::vector<std::string> paths;
    paths.reserve(state_->routes.size());
    for (const auto& route : state_->routes) paths.push_back(route.first);
    return call.fail(
        fmt::format("This weftd does not serve {}: that part is turned off, or it is of another version.{}",
                    printable(path.substr(0, 80)), did_you_mean(path, paths)),
        404);
  }
  const auto route = methods->second.find(method);
  if (route == methods->second.end())
    return call.fail(fmt::format("{} takes {}.", path, methods->second.begin()->first), 405);
  if (method != "GET" && !trusted) {
    return call.fail("Only root and weftd's own user may change anything, and only through its Unix socket.", 403);
  }
  if (!route->second.on_loop) return run_handler(route->second.handler, call);
  state_->loop.post([handler = route->second.handler, call] { run_handler(handler, call); });
}

}  // namespace weft::app
