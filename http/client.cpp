#include <fmt/format.h>
#include <poll.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/basic_dynamic_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/url/parse.hpp>

#include "base/error.h"
#include "http/http.h"
#include "http/stream_socket.h"

namespace weft::http {

namespace {

using TlsStream = net::ssl::stream<AnyStream::socket&>;

/// Runs the one operation that has been started on the socket, and cancels it if it takes too long.
bool finishes_in_time(net::io_context& context, AnyStream::socket& socket) {
  context.restart();
  context.run_for(std::chrono::seconds(20));
  if (context.stopped()) return true;
  socket.close();
  context.run();
  return false;
}

bool has_unread_bytes(AnyStream::socket& /*plain*/) { return false; }
bool has_unread_bytes(TlsStream& stream) {
  return SSL_has_pending(stream.native_handle()) != 0 || BIO_ctrl_pending(SSL_get_rbio(stream.native_handle())) != 0;
}

template <class Stream>
int exchange_over(Stream& stream, const std::string& host, const Request& request,
                  const std::function<void(int, std::string_view)>& receive, std::chrono::seconds patience) {
  SocketError error;
  const std::string query = request.arguments.to_query();
  beast::http::request<beast::http::string_body> message;
  message.method_string(request.method);
  message.target(query.empty() ? request.path : request.path + '?' + query);
  message.set(beast::http::field::host, host);
  for (const auto& [name, value] : request.headers) message.set(name, value);
  message.keep_alive(false);
  message.body() = request.body;
  message.prepare_payload();
  beast::http::write(stream, message, error);  // If it is refused half way, the reply says why.

  // A string would reserve whatever length the reply claims.
  beast::http::response_parser<beast::http::basic_dynamic_body<boost::beast::flat_buffer>> parser;
  parser.body_limit(std::numeric_limits<uint64_t>::max());
  boost::beast::flat_buffer inbox;
  for (error = {}; !parser.is_done() && (!error || error == beast::http::error::need_more);) {
    pollfd readable{stream.lowest_layer().native_handle(), POLLIN, 0};
    if (patience.count() > 0 && !has_unread_bytes(stream) &&
        ::poll(&readable, 1, static_cast<int>(patience.count() * 1000)) == 0) {
      throw Error(fmt::format("weftd has not answered for {} s. Look at its log and its process.", patience.count()));
    }
    inbox.commit(stream.read_some(inbox.prepare(size_t{256} << 10), error));
    if ((error == net::error::eof || error == net::ssl::error::stream_truncated) && parser.got_some())
      parser.put_eof(error = {});
    while (inbox.size() > 0 && !error && !parser.is_done()) inbox.consume(parser.put(inbox.data(), error));
    boost::beast::flat_buffer& body = parser.get().body();
    if (body.size() > 0)
      receive(static_cast<int>(parser.get().result_int()), {static_cast<const char*>(body.data().data()), body.size()});
    body.clear();
  }
  if (!parser.is_done()) throw Error("weftd closed the connection before it had answered. Look at its log.");
  return static_cast<int>(parser.get().result_int());
}

}  // namespace

std::optional<int> call(const std::filesystem::path& unix_socket, const Request& request,
                        const std::function<void(int, std::string_view)>& receive, std::chrono::seconds patience) {
  net::io_context context(1);
  AnyStream::socket socket(context);
  SocketError error;
  if (socket.connect(SocketName(unix_socket).endpoint(), error)) {
    if (error != net::error::access_denied) return std::nullopt;
    throw Error(fmt::format("You may not use {}. Run this as root, or as weftd's user.", unix_socket.string()));
  }
  return exchange_over(socket, "weftd", request, receive, patience);
}

Remote Remote::at(std::string_view url, uint16_t default_port) {
  const auto parsed = boost::urls::parse_uri(url);
  if (!parsed || (parsed->scheme() != "https" && parsed->scheme() != "http") || parsed->host_address().empty() ||
      parsed->has_userinfo() || parsed->path().size() > 1 || parsed->has_query() ||
      (parsed->has_port() && parsed->port_number() == 0)) {
    // It is not repeated, since it may hold a password.
    throw Error(
        fmt::format("Give the server as https://HOST or https://HOST:PORT. The default port is {}.", default_port));
  }
  Remote remote{parsed->host_address(), parsed->has_port() ? parsed->port_number() : default_port,
                parsed->scheme() == "https"};
  SocketError no_address;
  const net::ip::address address = net::ip::make_address(remote.host, no_address);
  if (!remote.secure && (no_address ? remote.host != "localhost" : !address.is_loopback())) {
    throw Error("Plain HTTP would show the token to the network, so it is only for loopback. Use https://.");
  }
  return remote;
}

std::optional<int> call(const Remote& remote, const Request& request,
                        const std::function<void(int, std::string_view)>& receive, std::chrono::seconds patience) {
  net::io_context context(1);
  AnyStream::socket socket(context);
  SocketError error;
  const auto found = net::ip::tcp::resolver(context).resolve(remote.host, std::to_string(remote.port), error);
  if (error) throw Error(fmt::format("The host {} cannot be found: {}.", remote.host, error.message()));
  bool connected = false;
  for (auto entry = found.begin(); entry != found.end() && !connected; ++entry) {
    socket = AnyStream::socket(context);
    error = net::error::timed_out;
    socket.async_connect(AnyStream::endpoint(entry->endpoint()), [&](SocketError result) { error = result; });
    connected = finishes_in_time(context, socket) && !error;
  }
  if (!connected) return std::nullopt;
  const std::string host = fmt::format(fmt::runtime(remote.host.find(':') == std::string::npos ? "{}:{}" : "[{}]:{}"),
                                       remote.host, remote.port);
  if (!remote.secure) return exchange_over(socket, host, request, receive, patience);

  TlsStream stream(socket, *remote.tls);
  SSL* const session = stream.native_handle();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), remote.host.c_str()) != 1) {
    SSL_set1_host(session, remote.host.c_str());
    SSL_set_tlsext_host_name(session, remote.host.c_str());
  }
  stream.async_handshake(net::ssl::stream_base::client, [&](SocketError result) { error = result; });
  if (!finishes_in_time(context, socket)) error = net::error::timed_out;
  if (const auto verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
    throw Error(fmt::format("The certificate of {} is not trusted: {}. Name its authority with --ca-file.", host,
                            X509_verify_cert_error_string(verdict)));
  }
  if (error) throw Error(fmt::format("TLS with {} failed: {}.", host, error.message()));
  return exchange_over(stream, host, request, receive, patience);
}

}  // namespace weft::http
