/* Who is at the other end of a TCP connection over IPv4's loopback. */
#pragma once

#include <stdbool.h>

/* False too if that cannot be told, as when the other end has been closed. */
bool peer_is_same_user(int connection);
