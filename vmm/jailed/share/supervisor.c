#include "jailed/share/supervisor.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jailed/share/shares.h"
#include "lib/base/buffer.h"
#include "lib/base/descriptor.h"
#include "lib/base/passing.h"
#include "lib/jail/helper.h"

enum { SETTINGS_SIZE_MAX = 16 << 20 };

static bool is_asking;

static void tell(const struct share *share, const char *path, struct share_event *event)
{
    memcpy(event->key, share->settings.key, sizeof event->key);
    snprintf(event->path, sizeof event->path, "%s", path + (*path == '/'));
    if (!write_all(HELPER_FD_CONTROL, event,
                   offsetof(struct share_event, path) + strlen(event->path) + 1))
        _exit(1);
}

int refuse(const struct share *share, const char *path, enum share_refusal why)
{
    tell(share, path, &(struct share_event){.kind = SHARE_REFUSED, .refusal = why});
    return why == REFUSED_CREDENTIAL ? EACCES : why >= REFUSED_SIZE ? EDQUOT : EPERM;
}

static void tell_totals(const struct share *share)
{
    tell(share, "",
         &(struct share_event){.kind = SHARE_TOTALS,
                               .written = share->written,
                               .made = share->made,
                               .removed = share->removed});
}

static void add(int file)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct share_settings settings;
    INVARIANT(read_to_end(file, SETTINGS_SIZE_MAX, &bytes) &&
              share_settings_decode(cursor_over(buffer_bytes(&bytes), bytes.length), &settings));
    share_add(&settings);
}

void take_order(void)
{
    struct share_order order;
    AUTO_CLOSE int file = -1;
    if (passing_receive(HELPER_FD_CONTROL, &order, sizeof order, &file, 1, &(int){0}) !=
        sizeof order)
        _exit(0);
    struct share *share = share_find(order.key);
    is_asking &= order.kind != SHARE_GO_ON && order.kind != SHARE_IGNORE;
    if (share && (order.kind == SHARE_WATCH || order.kind == SHARE_IGNORE))
        share->is_watched = order.kind == SHARE_WATCH;
    if (share && order.kind == SHARE_REMOVE) {
        share->is_removed = true;
        tell_totals(share);
    }
    if (order.kind == SHARE_ADD)
        add(file);
}

int ask_to_read(struct share *share, const char *path)
{
    tell(share, path, &(struct share_event){.kind = SHARE_READ});
    for (is_asking = true; is_asking;)
        take_order();
    return share->is_removed ? ESTALE : 0;
}
