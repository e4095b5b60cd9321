// cpp-httplib reads and writes each message, but not from sockets of its own: there it would limit neither the size of
// the headers nor the time of a whole request, and would take the body of a refused request for the next one.
#include "serve/http/session.h"

#include <httplib.h>

#include <charconv>

#include "serve/messages/json.h"

namespace mind::serve {
namespace {

constexpr size_t longest_headers = 1 << 16;
constexpr std::chrono::seconds idle_time(60);
constexpr const char* json_type = "application/json";

struct HttpStream : httplib::Stream {
  explicit HttpStream(Connection& wrapped) : connection(wrapped) {}

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  ssize_t read(char* data, size_t size) override { return connection.read(data, size); }
  ssize_t write(const char* data, size_t size) override {
    connection.write({data, size});
    return static_cast<ssize_t>(size);
  }
  void get_remote_ip_and_port(std::string& /*address*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*address*/, int& /*port*/) const override {}
  socket_t socket() const override { return connection.socket(); }

  Connection& connection;
};

std::optional<size_t> length_in(const httplib::Request& request, const char* header) {
  if (!request.has_header(header)) return std::nullopt;
  const std::string text = request.get_header_value(header);
  size_t length = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), length);
  if (error != std::errc() || *end != '\0' || request.get_header_value_count(header) > 1) {
    refuse(Status::invalid, "{} must be one whole number", header);
  }
  return length;
}

/// `/v2/models/NAME[/versions/VERSION]ACTION`
struct ModelPath {
  std::string_view name, version, action;

  static std::optional<ModelPath> of(std::string_view path) {
    const auto segment_after = [&](std::string_view prefix) -> std::string_view {
      if (!path.starts_with(prefix)) return {};
      const std::string_view segment = path.substr(prefix.size(), path.find('/', prefix.size()) - prefix.size());
      path.remove_prefix(prefix.size() + segment.size());
      return segment;
    };
    const std::string_view name = segment_after("/v2/models/"), version = segment_after("/versions/");
    return name.empty() ? std::nullopt : std::optional(ModelPath{name, version, path});
  }
};

void set_refusal(httplib::Response& response, const Refusal& refusal) {
  response.status = static_cast<int>(refusal.status);
  response.set_content(json_error(refusal.what()), json_type);
  if (refusal.status == Status::unauthenticated) response.set_header("WWW-Authenticate", "Bearer");
}

void require_method(const httplib::Request& request, httplib::Response& response, const std::string& method) {
  if (request.method == method || (request.method == "HEAD" && method == "GET")) return;
  response.set_header("Allow", method);
  refuse(Status::wrong_method, "{} takes {}, not {}", request.path, method, request.method);
}

class Session : httplib::Server {
 public:
  Session(Service& service, Connection& connection, bool is_surplus)
      : service_(service), connection_(connection), is_surplus_(is_surplus) {
    using HttpRequest = const httplib::Request&;
    using HttpResponse = httplib::Response&;
    set_pre_routing_handler([this](HttpRequest request, HttpResponse response) { return route(request, response); });
    Post(".*", [this](HttpRequest request, HttpResponse response, const httplib::ContentReader& reader) {
      infer(read_body(request, reader), response);
    });
    set_exception_handler([](HttpRequest, HttpResponse response, const std::exception_ptr& /*being_handled*/) {
      set_refusal(response, current_refusal());
    });
    set_error_handler(HandlerWithResponse([this](HttpRequest, HttpResponse response) {
      if (!has_headers_) set_refusal(response, unreadable("headers"));
      return has_headers_ ? HandlerResponse::Unhandled : HandlerResponse::Handled;
    }));
    set_post_routing_handler([this](HttpRequest request, HttpResponse response) { finish(request, response); });
  }

  /// Whether another may follow.
  bool answer_one() {
    arrival_ = Clock::now();
    has_headers_ = is_read_ = goes_on_ = false;
    connection_.limit(deadline(), longest_headers);
    HttpStream stream(connection_);
    const bool is_answered = process(stream, [this](httplib::Request& request) { begin(request); });
    connection_.limit(Clock::now() + service_.timeout(), 0);
    if (!is_answered || !connection_.flush()) return false;
    if (!is_read_) connection_.linger();
    return goes_on_;
  }

 private:
  Clock::time_point deadline() const { return arrival_ + service_.timeout(); }

  /// Later versions of httplib also take the addresses.
  template <class Setup>
  bool process(httplib::Stream& stream, const Setup& setup) {
    bool closed = false;
    if constexpr (requires { process_request(stream, false, closed, setup); }) {
      return process_request(stream, false, closed, setup);
    } else {
      return process_request(stream, "", 0, "", 0, false, closed, setup);
    }
  }

  void begin(httplib::Request& request) {
    has_headers_ = true;
    connection_.limit(deadline(), 2 * service_.max_request_bytes());  // with room for the framing of chunks
    // Or httplib would parse forms, cut answers into ranges, and spend longer on compressing one than the model did.
    request.headers.erase("Content-Type");
    request.headers.erase("Accept-Encoding");
    request.ranges.clear();
  }

  /// Answers all but an inference, whose body has yet to be read.
  HandlerResponse route(const httplib::Request& request, httplib::Response& response) {
    check_framing(request);
    if (is_surplus_) refuse(Status::unavailable, "the server has {} connections", service_.options().max_connections);
    if (!request.path.starts_with("/v2/health/")) service_.authenticate(request.get_header_value("Authorization"));
    const std::optional<ModelPath> model = ModelPath::of(request.path);
    if (model) service_.require_model(model->name, model->version);
    if (model && model->action == "/infer") {
      require_method(request, response, "POST");
      if (is_read_) refuse(Status::invalid, "the request has no body");
      return HandlerResponse::Unhandled;
    }
    inform(request.path, model, response);
    require_method(request, response, "GET");
    return HandlerResponse::Handled;
  }

  void check_framing(const httplib::Request& request) {
    const std::optional<size_t> length = length_in(request, "Content-Length");
    const bool has_coding = request.has_header("Transfer-Encoding");
    if (has_coding && (length || request.get_header_value("Transfer-Encoding") != "chunked")) {
      refuse(Status::invalid, "a body must either have a Content-Length or be chunked");
    }
    is_read_ = !has_coding && length.value_or(0) == 0;
  }

  void inform(const std::string& path, const std::optional<ModelPath>& model, httplib::Response& response) const {
    if (path == "/v2/health/ready" || (model && model->action == "/ready")) {
      if (!service_.is_ready()) refuse(Status::invalid, "the model is not ready");  // the protocol asks for a 4xx
    } else if (model && model->action.empty()) {
      response.set_content(json_model_metadata(service_.options().name, service_.model().program()), json_type);
    } else if (path == "/v2") {
      response.set_content(json_server_metadata(), json_type);
    } else if (path == "/metrics") {
      response.set_content(service_.metrics_text(), "text/plain; version=0.0.4");
    } else if (path != "/v2/health/live") {
      refuse(Status::not_found, "there is nothing at {}", path);
    }
  }

  Body read_body(const httplib::Request& request, const httplib::ContentReader& reader) {
    Body body{.bytes = {}, .json_length = length_in(request, json_length_header)};
    const size_t limit = service_.max_request_bytes();
    bool fits = length_in(request, "Content-Length").value_or(0) <= limit;
    // Chunks and compression hide the size until here.
    is_read_ = fits && reader([&](const char* data, size_t size) {
                 fits = size <= limit - body.bytes.size();
                 if (fits) body.bytes.append(data, size);
                 return fits;
               });
    if (!fits) refuse(Status::too_large, "the body is larger than {} MiB", service_.options().max_request_mb);
    if (!is_read_) throw unreadable("body");
    return body;
  }

  Refusal unreadable(const char* part) const {
    if (connection_.is_late()) {
      return {Status::unavailable,
              support::text("time ran out while the request arrived; the limit is {} ms", service_.timeout().count())};
    }
    if (connection_.is_spent()) return {Status::too_large, support::text("the request has too long {}", part)};
    return {Status::invalid, support::text("the request's {} cannot be read as HTTP", part)};
  }

  void infer(const Body& given, httplib::Response& response) {
    Request request = read_json_request(given);
    const Arrays outputs = service_.infer(request, deadline());
    Body body = json_response(service_.options().name, request, outputs);
    response.set_header("Content-Type", body.json_length ? "application/octet-stream" : json_type);
    if (body.json_length) response.set_header(json_length_header, std::to_string(*body.json_length));
    response.body = std::move(body.bytes);
  }

  void finish(const httplib::Request& request, httplib::Response& response) {
    goes_on_ = is_read_ && !is_surplus_ && !service_.is_draining() && request.version == "HTTP/1.1" &&
               !response.has_header("Connection");
    response.headers.erase("Keep-Alive");
    if (!goes_on_ && !response.has_header("Connection")) response.set_header("Connection", "close");
    if (request.method == "POST")
      service_.metrics().count_request("http", static_cast<Status>(response.status), arrival_);
  }

  Service& service_;
  Connection& connection_;
  const bool is_surplus_;
  // Of the present request.
  Clock::time_point arrival_;
  bool has_headers_ = false, is_read_ = false, goes_on_ = false;
};

}  // namespace

void answer_requests(Service& service, Connection& connection, int stopping, bool is_surplus) {
  Session session(service, connection, is_surplus);
  while (connection.await_input(idle_time, stopping) && session.answer_one()) continue;
}

}  // namespace mind::serve
