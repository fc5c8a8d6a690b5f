#include "asio.h"
#include "json.h"
