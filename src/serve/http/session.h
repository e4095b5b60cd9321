// The HTTP requests of one connection.
#pragma once

#include "serve/http/connection.h"
#include "serve/service.h"

namespace mind::serve {

/// Answers them until the client leaves or idles, or the descriptor `stopping` becomes readable. A surplus connection
/// is only told that there are too many.
void answer_requests(Service& service, Connection& connection, int stopping, bool is_surplus);

}  // namespace mind::serve
