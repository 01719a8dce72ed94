#include "app/api/http.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include "app/words.h"
#include "fabric/types.h"

namespace weft::app {
namespace {

namespace net = boost::asio;
namespace http = boost::beast::http;
using AnyStream = net::generic::stream_protocol;
using NetError = boost::system::error_code;

/// A Unix socket's address holds about 100 bytes, so one in a deep folder is named through a descriptor.
class SocketName {
 public:
  explicit SocketName(const std::filesystem::path& path) : name_(path) {
    if (name_.size() < sizeof(sockaddr_un::sun_path)) return;
    folder_ = ::open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    name_ = fmt::format("/proc/self/fd/{}/{}", folder_, path.filename().string());
  }
  ~SocketName() {
    if (folder_ >= 0) ::close(folder_);
  }
  SocketName(const SocketName&) = delete;
  SocketName& operator=(const SocketName&) = delete;

  AnyStream::endpoint endpoint() const { return net::local::stream_protocol::endpoint(name_); }

 private:
  std::string name_;
  int folder_ = -1;
};

/// Lets other threads post to a server that may be gone.
struct HttpGate {
  std::mutex mutex;
  net::io_context* context = nullptr;

  void post(std::function<void()> job) {
    const std::lock_guard lock(mutex);
    if (context != nullptr) net::post(*context, std::move(job));
  }
};

class HttpConnection;

/// What the connections of one server share.
struct HttpSite {
  HttpHandler handler;
  HttpLimits limits;
  bool loopback = false;
  std::shared_ptr<HttpGate> gate = std::make_shared<HttpGate>();
  std::list<std::shared_ptr<HttpConnection>> connections;
};

/// A web page elsewhere can point its own host name at 127.0.0.1 and then read what is served there.
bool names_this_machine(const std::string& host_header) {
  const std::string host = lower_case(host_header.substr(0, host_header.rfind(':')));
  NetError error;
  net::ip::make_address(host, error);
  return !error || host.empty() || host.starts_with('[') || host == "localhost" ||
         host == lower_case(net::ip::host_name(error));
}

class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(HttpSite& site, AnyStream::socket socket, bool trusted)
      : site_(site), socket_(std::move(socket)), deadline_(socket_.get_executor()), trusted_(trusted) {}

  bool trusted() const { return trusted_; }
  bool awaiting_request() const { return parser_.has_value(); }
  const std::shared_ptr<std::atomic<bool>>& open_flag() const { return open_; }

  void read_request() {
    parser_.emplace();
    parser_->header_limit(site_.limits.header_bytes);
    parser_->body_limit(trusted_ ? site_.limits.body_bytes : 0);
    keep_alive_ = head_only_ = false;
    start_deadline();
    parse();
  }

  void send(const HttpResponse& response) {
    auto pieces = response.more_body;
    if (response.body) pieces.insert(pieces.begin(), response.body);
    size_t size = 0;
    for (const auto& piece : pieces) size += piece->size();
    send_head(response, fmt::format("Content-Length: {}\r\n", size));
    for (const auto& piece : pieces) {
      if (!piece->empty() && !head_only_) enqueue(piece);
    }
    finish();
  }

  void stream(const std::string& content_type, std::string piece) {
    if (!streaming_) {
      streaming_ = true;
      keep_alive_ = false;
      send_head({.content_type = content_type}, "");
      socket_.async_wait(AnyStream::socket::wait_read, [self = shared_from_this()](NetError) { self->close(); });
    }
    if (backlog_ > site_.limits.backlog_bytes) return close();
    if (!piece.empty()) enqueue(std::make_shared<std::string>(std::move(piece)));
  }

  void finish() {
    finished_ = true;
    if (outbox_.empty()) write_next();
  }

  void close() {
    if (!open_->exchange(false)) return;
    NetError ignored;
    socket_.close(ignored);  // NOLINT(bugprone-unused-return-value)
    deadline_.cancel();
    site_.connections.remove(shared_from_this());
  }

 private:
  void start_deadline() {
    deadline_.expires_after(site_.limits.patience);
    deadline_.async_wait([self = shared_from_this()](NetError error) {
      if (!error) self->close();
    });
  }

  void parse() {
    NetError error;
    while (inbox_.size() > 0 && !error && !parser_->is_done()) inbox_.consume(parser_->put(inbox_.data(), error));
    if (error && error != http::error::need_more) return refuse(error);
    if (parser_->is_done()) return dispatch();
    if (inbox_.size() > site_.limits.header_bytes) return refuse(http::error::header_limit);
    socket_.async_read_some(inbox_.prepare(16384), [self = shared_from_this()](NetError failure, size_t size) {
      if (failure) return self->close();
      self->inbox_.commit(size);
      self->parse();
    });
  }

  void refuse(NetError error) {
    parser_.reset();
    const int status = error == http::error::body_limit ? 413 : error == http::error::header_limit ? 431 : 400;
    send(HttpResponse::text(status, fmt::format("The request was refused: {}.\n", error.message())));
  }

  void dispatch();

  void send_head(const HttpResponse& response, std::string_view length) {
    std::string head =
        fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nX-Content-Type-Options: nosniff\r\nConnection: {}\r\n{}",
                    response.status, std::string_view(http::obsolete_reason(http::int_to_status(response.status))),
                    response.content_type, keep_alive_ ? "keep-alive" : "close", length);
    for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
    enqueue(std::make_shared<std::string>(head + "\r\n"));
  }

  void enqueue(std::shared_ptr<const std::string> bytes) {
    backlog_ += bytes->size();
    outbox_.push_back(std::move(bytes));
    if (outbox_.size() == 1) write_next();
  }

  void write_next() {
    if (!*open_) return;
    if (outbox_.empty()) {
      deadline_.cancel();
      if (std::exchange(finished_, false)) keep_alive_ ? read_request() : close();
      return;
    }
    start_deadline();
    net::async_write(socket_, net::buffer(*outbox_.front()), [self = shared_from_this()](NetError error, size_t size) {
      if (error) return self->close();
      self->backlog_ -= size;
      self->outbox_.pop_front();
      self->write_next();
    });
  }

  HttpSite& site_;
  AnyStream::socket socket_;
  net::steady_timer deadline_;
  bool trusted_;
  std::shared_ptr<std::atomic<bool>> open_ = std::make_shared<std::atomic<bool>>(true);
  boost::beast::flat_buffer inbox_;
  std::optional<http::request_parser<http::string_body>> parser_;
  std::deque<std::shared_ptr<const std::string>> outbox_;
  size_t backlog_ = 0;
  bool keep_alive_ = false;
  bool head_only_ = false;
  bool streaming_ = false;
  bool finished_ = false;
};

class ConnectionResponder final : public HttpResponder {
 public:
  ConnectionResponder(std::shared_ptr<HttpGate> gate, const std::shared_ptr<HttpConnection>& connection)
      : gate_(std::move(gate)), connection_(connection), open_(connection->open_flag()) {}

  ~ConnectionResponder() override {
    if (streaming_) with_connection([](HttpConnection& connection) { connection.finish(); });
    ConnectionResponder::send(HttpResponse::text(503, "The request was dropped, perhaps because weftd is stopping.\n"));
  }

  void send(HttpResponse response) override {
    if (streaming_ || answered_.exchange(true)) return;
    with_connection([response = std::move(response)](HttpConnection& connection) { connection.send(response); });
  }

  bool stream(const std::string& content_type, std::string piece) override {
    if (answered_ || !connected()) return false;
    streaming_ = true;
    with_connection([content_type, piece = std::move(piece)](HttpConnection& to) { to.stream(content_type, piece); });
    return true;
  }

  bool connected() const override { return *open_; }

 private:
  void with_connection(std::function<void(HttpConnection&)> job) {
    gate_->post([weak = connection_, job = std::move(job)] {
      if (const auto connection = weak.lock()) job(*connection);
    });
  }

  std::shared_ptr<HttpGate> gate_;
  std::weak_ptr<HttpConnection> connection_;
  std::shared_ptr<std::atomic<bool>> open_;
  std::atomic<bool> answered_ = false;
  std::atomic<bool> streaming_ = false;
};

void HttpConnection::dispatch() {
  deadline_.cancel();
  auto message = parser_->release();
  parser_.reset();
  keep_alive_ = message.keep_alive();
  head_only_ = message.method() == http::verb::head;
  const auto responder = std::make_shared<ConnectionResponder>(site_.gate, shared_from_this());
  try {
    const std::string_view target = message.target();
    const size_t query = std::min(target.find('?'), target.size());
    HttpRequest request{.method = head_only_ ? "GET" : std::string(message.method_string()),
                        .path = std::string(target.substr(0, query)),
                        .arguments = Arguments::from_query(target.substr(std::min(query + 1, target.size()))),
                        .body = std::move(message.body()),
                        .trusted = trusted_};
    for (const auto& field : message) request.headers[lower_case(field.name_string())] = std::string(field.value());
    if (site_.loopback && !names_this_machine(request.header("host"))) {
      return responder->send(
          HttpResponse::text(403, "This listener is on loopback: ask for localhost or its address.\n"));
    }
    site_.handler(std::move(request), responder);
  } catch (const Error& error) {
    responder->send(HttpResponse::text(400, std::string(error.what()) + "\n"));
  } catch (const std::exception& error) {
    responder->send(HttpResponse::text(500, std::string(error.what()) + "\n"));
  }
}

}  // namespace

class HttpServer::Listener {
 public:
  Listener(HttpHandler handler, HttpLimits limits) : site_{std::move(handler), limits} {
    site_.gate->context = &context_;
  }

  ~Listener() {
    {
      const std::lock_guard lock(site_.gate->mutex);
      site_.gate->context = nullptr;
    }
    context_.stop();
    if (thread_.joinable()) thread_.join();
    while (!site_.connections.empty()) site_.connections.front()->close();
    if (!unix_socket_.empty()) ::unlink(unix_socket_.c_str());
  }

  void listen(const ListenAddress& address) {
    const net::ip::tcp::endpoint wanted(net::ip::make_address(address.host), address.port);
    site_.loopback = wanted.address().is_loopback();
    bind(wanted);
    const AnyStream::endpoint bound = acceptor_.local_endpoint();
    // The port is at the same place in both families' addresses.
    address_ = {address.host, ntohs(reinterpret_cast<const sockaddr_in*>(bound.data())->sin_port)};
    serve();
  }

  void listen(const std::filesystem::path& unix_socket) {
    ::unlink(unix_socket.c_str());
    bind(SocketName(unix_socket).endpoint());
    unix_socket_ = unix_socket;
    serve();
  }

  const ListenAddress& address() const { return address_; }

 private:
  void bind(const AnyStream::endpoint& endpoint) {
    acceptor_.open(endpoint.protocol());
    acceptor_.set_option(net::socket_base::reuse_address(true));
    acceptor_.bind(endpoint);
    acceptor_.listen();
  }

  void serve() {
    accept();
    thread_ = std::thread([this] { context_.run(); });
  }

  void accept() {
    acceptor_.async_accept([this](NetError error, AnyStream::socket socket) {
      if (!error) {
        admit(std::move(socket));
        return accept();
      }
      pause_.expires_after(std::chrono::milliseconds(100));  // Out of descriptors, most likely.
      pause_.async_wait([this](NetError) { accept(); });
    });
  }

  bool is_trusted(AnyStream::socket& socket) const {
    ucred peer{};
    socklen_t size = sizeof peer;
    return !unix_socket_.empty() && getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
  }

  /// Trusted clients are counted apart, so that others cannot lock them out. The oldest idle client makes room.
  bool make_room(bool trusted) {
    size_t count = 0;
    std::shared_ptr<HttpConnection> idle;
    for (const auto& connection : site_.connections) {
      if (connection->trusted() != trusted) continue;
      ++count;
      if (!idle && connection->awaiting_request()) idle = connection;
    }
    if (count < site_.limits.connections) return true;
    if (idle) idle->close();
    return idle != nullptr;
  }

  void admit(AnyStream::socket socket) {
    const bool trusted = is_trusted(socket);
    if (unix_socket_.empty()) {
      const int on = 1;
      setsockopt(socket.native_handle(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    }
    const bool room = make_room(trusted);
    const auto connection = std::make_shared<HttpConnection>(site_, std::move(socket), trusted);
    site_.connections.push_back(connection);
    room ? connection->read_request() : connection->send(HttpResponse::text(503, "Too many connections. Try again.\n"));
  }

  net::io_context context_{1};
  HttpSite site_;
  net::basic_socket_acceptor<AnyStream> acceptor_{context_};
  net::steady_timer pause_{context_};
  ListenAddress address_;
  std::filesystem::path unix_socket_;
  std::thread thread_;
};

HttpServer::HttpServer(const ListenAddress& address, HttpHandler handler, HttpLimits limits)
    : listener_(std::make_unique<Listener>(std::move(handler), limits)) {
  try {
    listener_->listen(address);
  } catch (const boost::system::system_error& error) {
    throw Error(fmt::format("Cannot listen on {}: {}. Choose another address with --metrics or --web, or give 'off'.",
                            address.to_string(), error.code().message()));
  }
}

HttpServer::HttpServer(const std::filesystem::path& unix_socket, HttpHandler handler, HttpLimits limits)
    : listener_(std::make_unique<Listener>(std::move(handler), limits)) {
  try {
    listener_->listen(unix_socket);
  } catch (const boost::system::system_error& error) {
    throw Error(fmt::format("Cannot listen on {}: {}. Make its folder writable, or choose another --state-dir.",
                            unix_socket.string(), error.code().message()));
  }
}

HttpServer::~HttpServer() = default;
const ListenAddress& HttpServer::address() const { return listener_->address(); }

std::optional<int> http_call(const std::filesystem::path& unix_socket, const HttpRequest& request,
                             const std::function<void(int, std::string_view)>& receive, std::chrono::seconds patience) {
  net::io_context context(1);
  AnyStream::socket socket(context);
  NetError error;
  if (socket.connect(SocketName(unix_socket).endpoint(), error)) {
    if (error != net::error::access_denied) return std::nullopt;
    throw Error(fmt::format("You may not use {}. Run this as root, or as weftd's user.", unix_socket.string()));
  }
  const std::string query = request.arguments.to_query();
  const std::string message =
      fmt::format("{} {}{}{} HTTP/1.1\r\nHost: weftd\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}",
                  request.method, request.path, query.empty() ? "" : "?", query, request.body.size(), request.body);
  net::write(socket, net::buffer(message), error);  // If it is refused half way, the reply says why.

  http::response_parser<http::string_body> parser;
  parser.body_limit(std::numeric_limits<uint64_t>::max());
  boost::beast::flat_buffer inbox;
  for (error = {}; !parser.is_done() && (!error || error == http::error::need_more);) {
    pollfd readable{socket.native_handle(), POLLIN, 0};
    if (patience.count() > 0 && ::poll(&readable, 1, static_cast<int>(patience.count() * 1000)) == 0) {
      throw Error(fmt::format("weftd has not answered for {} s. Look at its log and its process.", patience.count()));
    }
    inbox.commit(socket.read_some(inbox.prepare(size_t{256} << 10), error));
    if (error == net::error::eof && parser.got_some()) parser.put_eof(error = {});
    while (inbox.size() > 0 && !error && !parser.is_done()) inbox.consume(parser.put(inbox.data(), error));
    std::string& body = parser.get().body();
    if (!body.empty()) receive(static_cast<int>(parser.get().result_int()), body);
    body.clear();
  }
  if (!parser.is_done()) throw Error("weftd closed the connection before it had answered. Look at its log.");
  return parser.get().result_int();
}

}  // namespace weft::app
