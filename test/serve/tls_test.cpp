#include "served.h"
#include "support/file.h"
#include "support/process.h"

namespace {

using namespace mind;
using namespace served;

/// For loopback, and signed by itself.
void make_certificate(const std::string& certificate, const std::string& key) {
  const auto openssl = support::find_program("openssl");
  REQUIRE_MESSAGE(openssl.has_value(), "this test needs the command openssl");
  const support::Outcome outcome = support::run_program(
      {*openssl, "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test",
       "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.output);
}

TEST_CASE("tls: both protocols go over it, and nothing goes without") {
  const support::TemporaryDirectory folder;
  const std::string certificate = folder.path() / "certificate", key = folder.path() / "key";
  make_certificate(certificate, key);
  ServerOptions options{.tls_certificate = certificate, .tls_key = key};
#ifdef MIND_HAS_GRPC
  options.grpc_port = 0;
#endif
  const Server server(lookup(), options);
  clients::Http client(server.port, certificate);
  CHECK(data_of(client.post(infer_path, one_row(1))) == "31");
  CHECK(data_of(client.post(infer_path, one_row(2) + std::string(1 << 20, ' '))) == "32");
  CHECK(server.post(one_row(1)).status == -1);
#ifdef MIND_HAS_GRPC
  CHECK(clients::Grpc(server.grpc_port().value(), certificate).call("ServerLive").status == 0);
  CHECK(clients::Grpc(server.grpc_port().value()).call("ServerLive").status != 0);
#endif

  make_certificate(folder.path() / "other", key);
  CHECK_FAILS(Server(lookup(), options), Error, "is no unencrypted key of the certificate");
}

}  // namespace
