/* Giving a file another name. The guards go by paths, so nothing may slip from under one this way:
 * neither the file, nor anything in a folder that moves. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "jailed/share/attributes.h"
#include "jailed/share/links.h"
#include "jailed/share/names.h"
#include "jailed/share/nodes.h"
#include "jailed/share/place.h"
#include "jailed/share/protection.h"
#include "jailed/share/request.h"
#include "jailed/share/shares.h"
#include "jailed/share/supervisor.h"
#include "jailed/share/vetting.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/share.h"
#include "lib/protocol/tree.h"

/* EXDEV makes `mv` copy and remove instead, where each step is judged by itself. */
static int may_carry(struct place *place, const char *new_path, int depth)
{
    struct share *share = place->share;
    bool is_folder = S_ISDIR(place->status.st_mode);
    if (path_is_protected(share, place->path, is_folder) !=
        path_is_protected(share, new_path, is_folder))
        return refuse(share, new_path, REFUSED_PROTECTED);
    if (link_would_escape(place, new_path, depth == 0) || depth > TREE_DEPTH_MAX)
        return EXDEV;
    const struct share_settings *settings = &share->settings;
    if (!is_folder)
        return settings->searched_at ? vet_file(place) : 0;
    if (!settings->is_guarded && !settings->searched_at &&
        settings->exclude.count + settings->hidden.count + settings->protect.count == 0)
        return 0;

    AUTO_CLOSE int folder = place_open(place, O_RDONLY);
    AUTO_STRINGS struct string_list names = {0};
    int failure = folder >= 0 && list_folder(folder, &names) ? place_adopt(place) : errno;
    for (size_t i = 0; !failure && i < names.count; i++) {
        PLACE(inner);
        AUTO_FREE char *inner_path = heap_format("%s/%s", new_path, names.items[i]);
        failure = place_within(&inner, share, place->node->id, folder, place->path, names.items[i]);
        bool will_be_hidden = path_is_hidden(share, inner_path, S_ISDIR(inner.status.st_mode));
        if (failure == ENOENT)
            failure = will_be_hidden ? 0 : EXDEV;
        else if (!failure && inner.exists)
            failure = will_be_hidden ? EXDEV : may_carry(&inner, inner_path, depth + 1);
    }
    return failure;
}

static int may_move(struct place *from, const struct place *to)
{
    return may_change(from) ?: may_put(to, from->status.st_mode) ?: may_carry(from, to->path, 0);
}

/* `from` is what is at `to` by now. */
static void note_arrival(const struct place *from, struct place *to)
{
    if (from->node && !place_look_again(to) && to->status.st_size == from->status.st_size) {
        node_note_change(from->node, &from->status, &to->status);
        node_adopt(to->share, to->parent, to->name, &to->status);
    }
}

int serve_rename(struct request *request)
{
    PLACE(from);
    PLACE(to);
    struct fuse_rename2_in wanted = {0};
    cursor_copy(&request->body, &wanted,
                request->header.opcode == FUSE_RENAME2 ? sizeof wanted : sizeof wanted.newdir);
    const struct node *parent = node_by_id(request->header.nodeid);
    TAKE_TURN(parent ? parent->share : NULL);
    int failure = place_of_name(&from, request->header.nodeid, request_string(request));
    if (failure || !from.exists)
        return failure ?: ENOENT;
    if ((failure = place_of_name(&to, wanted.newdir, request_string(request))))
        return failure == ENOENT ? EPERM : failure;
    if (from.share != to.share)
        return EXDEV;
    if (wanted.flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return EINVAL;
    bool swaps = wanted.flags & RENAME_EXCHANGE && to.exists;
    if ((failure = may_move(&from, &to) ?: (swaps ? may_move(&to, &from) : 0) ?:
                   error_of(renameat2(from.folder, from.name, to.folder, to.name, wanted.flags))))
        return failure;

    struct place moved = from, displaced = to;
    if (to.exists && to.status.st_ino == from.status.st_ino)
        return 0;
    if (swaps)
        note_arrival(&displaced, &from);
    else if (to.exists)
        note_removal(&to);
    note_arrival(&moved, &to);
    return 0;
}

int serve_link(struct request *request)
{
    PLACE(from);
    PLACE(to);
    TAKE(request, fuse_link_in, wanted);
    struct fuse_entry_out entry;
    const struct node *parent = node_by_id(request->header.nodeid);
    TAKE_TURN(parent ? parent->share : NULL);
    int failure = place_of_node(&from, wanted.oldnodeid)
                      ?: place_of_name(&to, request->header.nodeid, request_string(request));
    if (failure)
        return failure == ENOENT ? EPERM : failure;
    if (from.share != to.share)
        return EXDEV;
    if (!*from.name || S_ISDIR(from.status.st_mode))
        return *from.name ? EPERM : ENOENT;
    if ((failure = may_add(&to, from.status.st_mode) ?: may_move(&from, &to) ?:
                   error_of(linkat(from.folder, from.name, to.folder, to.name, 0))))
        return failure;
    to.share->entries++;
    to.share->made++;
    note_arrival(&from, &to);
    return place_look_again(&to) ?: describe_entry(&to, &entry) ?: request_answer(request, &entry, sizeof entry);
}
