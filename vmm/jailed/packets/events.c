#include "jailed/packets/events.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/jail/helper.h"

struct gateway_event event_about(enum gateway_event_kind kind, const char *host, uint16_t port)
{
    struct gateway_event event = {.kind = kind, .rule = GATEWAY_NO_RULE, .port = port};
    memcpy(event.host, host, strnlen(host, sizeof event.host - 1));
    return event;
}

void event_tell(const struct gateway_event *event)
{
    size_t size = offsetof(struct gateway_event, text) + strlen(event->text) + 1;
    if (!write_all(HELPER_FD_CONTROL, event, size))
        _exit(STATUS_FAILED);
}

void event_tell_denial(enum denial denial, const char *host, uint16_t port, const char *method,
                       const char *reason)
{
    struct gateway_event event = event_about(GATEWAY_DENIED, host, port);
    event.denial = denial;
    snprintf(event.method, sizeof event.method, "%s", method);
    snprintf(event.text, sizeof event.text, "%s", reason);
    event_tell(&event);
}
