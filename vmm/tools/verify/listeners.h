/* Servers on loopback, which stand in for all that a guest might reach, and keep what they get. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/loop.h"

/* A caller is answered once it has sent this. */
#define END_OF_CALL "\r\n\r\n"

struct listener {
    int fd;
    uint16_t port;
};

struct call {
    size_t listener;
    int fd; /* -1 once it is over */
    struct buffer received;
};

struct listeners {
    struct listener *items;
    size_t count;
    struct call *calls;
    size_t call_count;
    bool missed_a_call; /* so that silence proves nothing */
};

/* `count` of them, on ports that the kernel picks. */
bool listeners_open(struct listeners *listeners, size_t count, struct error *error);
void listeners_watch(const struct listeners *listeners, struct turn *turn);
/* Takes what has arrived, and waits for nothing. */
void listeners_advance(struct listeners *listeners);
/* The first call that held the text, or NULL. */
const struct call *listeners_find(const struct listeners *listeners, const char *text);
bool call_holds(const struct call *call, const char *text);
void listeners_close(struct listeners *listeners);
