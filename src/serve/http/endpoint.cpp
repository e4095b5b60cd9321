// Accepts HTTP connections, and gives each a thread.
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cstring>
#include <list>

#include "serve/http/session.h"
#include "serve/http/socket.h"

namespace mind::serve {
namespace {

/// So many connections beyond the limit are told why they are refused. Further ones are just closed.
constexpr int64_t most_surplus_connections = 64;

class HttpEndpoint : public Endpoint {
 public:
  HttpEndpoint(Service& service, const std::string& address, int port)
      : service_(service), tls_(load_tls(service.options())), socket_(address, port) {
    if (stopping_.number() < 0) support::fail<Error>("cannot serve HTTP: {}", std::strerror(errno));
    acceptor_ = std::thread([this] { accept_until_stopped(); });
  }

  ~HttpEndpoint() override {
    eventfd_write(stopping_.number(), 1);
    acceptor_.join();
    shutdown(socket_.number(), SHUT_RDWR);  // refuses new clients now, and not after the last answer
  }

  int port() const override { return socket_.port(); }

 private:
  void accept_until_stopped() {
    std::array<pollfd, 2> both{{{socket_.number(), POLLIN, 0}, {stopping_.number(), POLLIN, 0}}};
    while (poll(both.data(), both.size(), -1) < 0 || both[1].revents == 0) {
      try {
        accept_one();
      } catch (const std::exception&) {
        // Out of descriptors, threads or memory, until a connection ends.
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
    }
  }

  void accept_one() {
    const int socket = accept4(socket_.number(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) throw std::system_error(errno, std::generic_category());
    auto connection = std::make_unique<Connection>(socket, tls_.get());
    sessions_.remove_if([](const std::future<void>& session) {
      return session.wait_for(Clock::duration::zero()) == std::future_status::ready;
    });
    const int64_t room = service_.options().max_connections - std::ssize(sessions_);
    if (room <= -most_surplus_connections) return;
    const auto converse = [this, room](const std::unique_ptr<Connection> owned) {
      answer_requests(service_, *owned, stopping_.number(), room <= 0);
    };
    sessions_.push_back(std::async(std::launch::async, converse, std::move(connection)));
  }

  Service& service_;
  const std::shared_ptr<SSL_CTX> tls_;
  const ListeningSocket socket_;
  const support::Descriptor stopping_{eventfd(0, EFD_CLOEXEC)};
  /// Destroying one waits for its thread.
  std::list<std::future<void>> sessions_;
  std::thread acceptor_;
};

}  // namespace

std::unique_ptr<Endpoint> open_http(Service& service, const std::string& address, int port) {
  return std::make_unique<HttpEndpoint>(service, address, port);
}

}  // namespace mind::serve
