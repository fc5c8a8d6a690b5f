#include "asio.h"
#include "json.h"

// As in runner.h.
#include "base/text.hpp"
#include "net/http/exchange.hpp"
#include "service/protocol/messages.hpp"
