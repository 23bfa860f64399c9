#include "jailed/dial/room.h"

enum { ROOM = 128 << 20 };

static size_t taken;

bool room_hold(size_t *held, size_t size)
{
    if (size > ROOM - (taken - *held))
        return false;
    taken = taken - *held + size;
    *held = size;
    return true;
}
