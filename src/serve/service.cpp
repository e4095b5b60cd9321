#include "serve/service.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "support/environment.h"

namespace mind::serve {
namespace {

/// The positions of those that the request asks for.
std::vector<size_t> wanted_outputs(const Request& request, const std::vector<TensorSpec>& specs) {
  std::vector<size_t> positions;
  for (const Request::Output& output : request.outputs) {
    const size_t position = std::ranges::find(specs, output.name, &TensorSpec::name) - specs.begin();
    if (position == specs.size()) {
      refuse(Status::invalid, "there is no output '{}'; the outputs are {}", output.name,
             support::join(specs, ", ", [](const TensorSpec& spec) { return spec.name; }));
    }
    if (std::ranges::count(positions, position) > 0) refuse(Status::invalid, "output '{}' is repeated", output.name);
    positions.push_back(position);
  }
  return positions;
}

}  // namespace

Service::Service(const TensorProgram& program, ServerOptions options)
    : options_(std::move(options)),
      runtime_(std::move(Runtime::current())),  // which stays as it is: both then stand for one runtime
      model_(program, options_.max_batch_size),
      batcher_(model_, options_, runtime_, metrics_) {}

void Service::start() {
  model_.compile();
  stage_ = Stage::ready;
}

void Service::drain() {
  stage_ = Stage::draining;
  batcher_.hurry();
}

void Service::authenticate(std::string_view credentials) const {
  const std::string& token = options_.token;
  if (token.empty()) return;
  constexpr std::string_view scheme = "bearer ";
  if (support::lowercase(credentials.substr(0, scheme.size())) != scheme) {
    refuse(Status::unauthenticated, "the request needs the header 'Authorization: Bearer TOKEN'");
  }
  const std::string_view given = credentials.substr(scheme.size());
  // In a time that doesn't tell how much of it is right.
  if (given.size() != token.size() || CRYPTO_memcmp(given.data(), token.data(), token.size()) != 0) {
    refuse(Status::unauthenticated, "the token is wrong");
  }
}

void Service::require_model(std::string_view name, std::string_view version) const {
  if (name != options_.name) refuse(Status::not_found, "there is no model '{}', only '{}'", name, options_.name);
  if (!version.empty() && version != model_version) {
    refuse(Status::not_found, "there is no version '{}' of the model, only '{}'", version, model_version);
  }
}

Arrays Service::infer(Request& request, Clock::time_point deadline) {
  if (stage_ == Stage::compiling) refuse(Status::unavailable, "the model is still being compiled");
  const std::vector<size_t> positions = wanted_outputs(request, model_.program().outputs());
  Arrays all = batcher_.run(model_.check(std::move(request.inputs)), deadline);
  if (positions.empty()) return all;
  Arrays wanted;
  for (const size_t position : positions) wanted.push_back(std::move(all[position]));
  return wanted;
}

}  // namespace mind::serve
