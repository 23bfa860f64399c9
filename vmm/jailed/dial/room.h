/* One cap for what HTTP/2's streams and the decoders of all connections hold together. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ROOM_TEXT "128M"

/* Makes `*held` be `size`. False, with no change, if that would pass the cap. */
bool room_hold(size_t *held, size_t size);
