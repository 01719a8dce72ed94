#include "http/http.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <future>
#include <list>
#include <thread>

#include "base/error.h"
#include "support/loopback_listener.h"
#include "support/paths.h"

namespace weft::http {
namespace {

class LoopbackClient {
 public:
  LoopbackClient(const Server& server, const std::string& request) {
    const sockaddr_in address{AF_INET, htons(server.address().port), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    EXPECT_EQ(send(socket_, request.data(), request.size(), MSG_NOSIGNAL), std::ssize(request));
  }
  ~LoopbackClient() { close(socket_); }

  /// All that comes until the server closes the connection.
  std::string rest() const {
    std::string text;
    std::array<char, 4096> piece{};
    for (ssize_t size = 0; (size = read(socket_, piece.data(), piece.size())) > 0;) text.append(piece.data(), size);
    return text;
  }

  /// Waits for the reply to begin, and leaves it unread.
  std::string status() const {
    std::string start(12, ' ');
    recv(socket_, start.data(), start.size(), MSG_PEEK | MSG_WAITALL);
    return start.substr(9);
  }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
};

void tell_path_and_trust(const Request& request, const std::shared_ptr<Responder>& responder) {
  responder->send(Response::text(200, request.path + (request.trusted ? " trusted" : " untrusted")));
}

TEST(Http, AnswersRequestsOnOneConnectionInOrder) {
  const Server server(ListenAddress{}, tell_path_and_trust);
  const std::string replies = LoopbackClient(server, "GET /a HTTP/1.1\r\n\r\nGET /b HTTP/1.0\r\n\r\n").rest();
  EXPECT_THAT(replies, ::testing::MatchesRegex(".*/a untrusted.*/b untrusted"));
}

TEST(Http, AClientReservesNothingForTheLengthThatAReplyClaims) {
  const testing::LoopbackListener listener;
  const std::jthread server([&] {
    const int caller = accept(listener.descriptor, nullptr, nullptr);
    std::array<char, 4096> request{};
    const std::string_view reply = "HTTP/1.1 200 OK\r\nContent-Length: 1000000000000000000\r\n\r\n{}";
    if (read(caller, request.data(), request.size()) > 0) send(caller, reply.data(), reply.size(), MSG_NOSIGNAL);
    close(caller);
  });
  std::string body;
  const auto receive = [&](int, std::string_view piece) { body += piece; };
  EXPECT_THROW(call(Remote{"127.0.0.1", listener.port, false}, {.method = "GET", .path = "/"}, receive), Error);
  EXPECT_EQ(body, "{}");
}

TEST(Http, TakesNoBodyOverTcp) {
  const Server server(ListenAddress{}, tell_path_and_trust);
  EXPECT_THAT(LoopbackClient(server, "POST / HTTP/1.0\r\nContent-Length: 2\r\n\r\n").rest(),
              ::testing::StartsWith("HTTP/1.1 413"));
}

std::string status_for_host(const Server& server, const std::string& host) {
  return LoopbackClient(server, "GET / HTTP/1.0\r\nHost: " + host + "\r\n\r\n").rest().substr(9, 3);
}

TEST(Http, OnLoopbackAnswersOnlyToThisMachinesNames) {
  const Server server(ListenAddress{}, tell_path_and_trust);
  for (const auto& [host, status] : {std::pair("localhost:80", "200"), {"[::1]", "200"}, {"site.example", "403"}}) {
    EXPECT_EQ(status_for_host(server, host), status) << host;
  }
}

TEST(Http, AnswersToTheNamesThatItIsGivenAndToNoLongerOnes) {
  const Server server(ListenAddress{}, tell_path_and_trust, {}, HostNames{"map.example"});
  for (const auto& [host, status] :
       {std::pair("Map.Example:80", "200"), {"map.example.org", "403"}, {"a.localhost.example", "403"}}) {
    EXPECT_EQ(status_for_host(server, host), status) << host;
  }
}

TEST(Http, DropsAClientThatNeverFinishesItsRequest) {
  const Server server(ListenAddress{}, tell_path_and_trust, {.patience = std::chrono::milliseconds(20)});
  EXPECT_EQ(LoopbackClient(server, "").rest(), "");
}

TEST(Http, RefusesAClientWhileEveryConnectionAwaitsItsAnswer) {
  std::promise<std::shared_ptr<Responder>> asked;
  const Server server(
      ListenAddress{},
      [&](const Request&, std::shared_ptr<Responder> responder) { asked.set_value(std::move(responder)); },
      {.connections = 1});
  const LoopbackClient first(server, "GET / HTTP/1.1\r\n\r\n");
  const auto responder = asked.get_future().get();
  EXPECT_THAT(LoopbackClient(server, "").rest(), ::testing::StartsWith("HTTP/1.1 503"));
  EXPECT_TRUE(responder->connected());
}

TEST(Http, NoticesThatAWaitingClientHasGone) {
  const testing::ScratchFolder folder;
  std::promise<std::shared_ptr<Responder>> asked;
  const Server server(folder.path() / "socket", [&](const Request&, std::shared_ptr<Responder> responder) {
    asked.set_value(std::move(responder));
  });
  EXPECT_THROW(call(folder.path() / "socket", {.method = "GET", .path = "/"}, {}, std::chrono::seconds(1)), Error);
  const auto responder = asked.get_future().get();
  for (int i = 0; i < 60'000 && responder->connected(); ++i) usleep(1000);
  EXPECT_FALSE(responder->connected());
}

TEST(Http, AnswersHeadOfAStreamWithNoBody) {
  const Server server(ListenAddress{}, [](const Request&, const std::shared_ptr<Responder>& responder) {
    responder->stream("text/plain", "a piece");
  });
  EXPECT_THAT(LoopbackClient(server, "HEAD / HTTP/1.1\r\n\r\n").rest(), ::testing::EndsWith("\r\n\r\n"));
}

TEST(Http, DropsAFollowerThatDoesNotRead) {
  std::promise<std::shared_ptr<Responder>> opened;
  const Server server(
      ListenAddress{},
      [&](const Request&, std::shared_ptr<Responder> responder) { opened.set_value(std::move(responder)); },
      {.patience = std::chrono::hours(1)});
  const LoopbackClient client(server, "GET / HTTP/1.1\r\n\r\n");
  const auto responder = opened.get_future().get();
  constexpr size_t kPiece = 1 << 20, kPieces = 64;
  for (size_t i = 0; i < kPieces; ++i) responder->stream("text/plain", std::string(kPiece, 'x'));
  while (responder->connected()) usleep(1000);
  EXPECT_FALSE(responder->stream("text/plain", "more"));
  EXPECT_LT(client.rest().size(), kPiece * kPieces);
}

/// What clients send before they stop sending and reading.
class StalledClients : public ::testing::TestWithParam<const char*> {
 protected:
  void answer(const Request& request, const std::shared_ptr<Responder>& responder) {
    if (request.path == "/large") return responder->send({.body = large});
    if (request.path == "/healthz") return responder->send(Response::text(200, "ok"));
    if (request.path == "/follow") responder->stream("text/plain", "a piece");
    unfinished.push_back(responder);
  }

  const std::shared_ptr<const std::string> large = std::make_shared<std::string>(size_t{32} << 20, 'x');
  std::vector<std::shared_ptr<Responder>> unfinished;
  const Server server{ListenAddress{},
                      [this](const Request& request, const auto& responder) { answer(request, responder); },
                      {.patience = std::chrono::hours(1)}};
};

TEST_P(StalledClients, CostOnlyThemselves) {
  const std::string sent = GetParam();
  std::list<LoopbackClient> stalled;
  for (int i = 0; i < 100; ++i) {
    const LoopbackClient& client = stalled.emplace_back(server, sent);
    if (sent.ends_with("\r\n\r\n")) {
      ASSERT_EQ(client.status(), "200") << "client " << i;
    }
  }
  EXPECT_EQ(LoopbackClient(server, "GET /healthz HTTP/1.0\r\n\r\n").status(), "200");
  EXPECT_EQ(LoopbackClient(server, "GET /follow HTTP/1.0\r\n\r\n").status(), "200");
}

constexpr std::array kStallNames{"Silent", "HalfARequest", "NotReading", "Following", "Pipelining"};

INSTANTIATE_TEST_SUITE_P(Http, StalledClients,
                         ::testing::Values("", "GET /hea", "GET /large HTTP/1.1\r\n\r\n",
                                           "GET /follow HTTP/1.1\r\n\r\n",
                                           "GET /healthz HTTP/1.1\r\n\r\nGET /slow HTTP/1.1\r\n\r\n"),
                         [](const auto& info) { return kStallNames.at(info.index); });

TEST(Http, RefusesOnlyTheFollowerThatIsOneTooMany) {
  std::vector<std::shared_ptr<Responder>> followers;
  const Server server(ListenAddress{},
                      [&](const Request& request, const std::shared_ptr<Responder>& responder) {
                        if (request.path != "/follow") return tell_path_and_trust(request, responder);
                        followers.emplace_back(responder)->stream("text/plain", "");
                      },
                      {.streams = 1});
  const LoopbackClient first(server, "GET /follow HTTP/1.1\r\n\r\n");
  ASSERT_EQ(first.status(), "200");
  EXPECT_EQ(status_for_host(server, "localhost"), "200");
  EXPECT_EQ(LoopbackClient(server, "GET /follow HTTP/1.1\r\n\r\n").status(), "503");
}

}  // namespace
}  // namespace weft::http
