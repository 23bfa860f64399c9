#include "host/images/layers.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "host/images/store.h"
#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/formats/json.h"
#include "lib/formats/mosaic_making.h"

struct conversion {
    char label[40];
    struct digest origin;
    struct helper helper; /* while it runs */
    int file;             /* -1 if an earlier one of the import is the same */
    json_t *record;       /* once it is whole */
};

void layers_close(struct layers *layers)
{
    for (size_t i = 0; i < layers->count; i++) {
        helper_end(&layers->items[i].helper);
        descriptor_close(&layers->items[i].file);
        json_decref(layers->items[i].record);
    }
    free(layers->items);
    json_decref(layers->images);
}

static struct conversion *first_like(const struct layers *layers, const struct conversion *own)
{
    struct conversion *first = layers->items;
    while (strcmp(first->origin.hex, own->origin.hex) != 0)
        first++;
    return first;
}

static const json_t *find_record(struct layers *layers, const struct digest *origin)
{
    if (!layers->images)
        store_list(layers->import->work.store, layers->images = json_array(), &(struct error){0});
    for (size_t i = 0; i < json_array_size(layers->images); i++) {
        const json_t *list = json_object_get(json_array_get(layers->images, i), "layers");
        for (size_t j = 0; j < json_array_size(list); j++)
            if (strcmp(record_text(json_array_get(list, j), "origin"), origin->hex) == 0)
                return json_array_get(list, j);
    }
    return NULL;
}

/* One that is gone or damaged is converted again. */
static bool reuse(struct layers *layers, struct conversion *own)
{
    const json_t *record = find_record(layers, &own->origin);
    if (record && (own->file = store_open_sound_blob(layers->import->work.store, record)) >= 0)
        own->record = json_deep_copy(record);
    return own->record;
}

static bool finish(struct import *import, struct conversion *own, struct error *error)
{
    struct digest digest;
    helper_end(&own->helper);
    if (!import_hash(import, own->file, NULL, &digest, error))
        return false;
    own->record =
        json_pack("{si ss ss sI}", "format", STORE_FORMAT_IN_PIECES, "origin", own->origin.hex,
                  "sha256", digest.hex, "size", (json_int_t)whole_file(own->file).size);
    return true;
}

static bool hear(struct import *import, struct conversion *own, bool is_shown, struct error *error)
{
    struct import_message message;
    if (!importer_hear(import, &own->helper, &message, error) ||
        (message.kind == IMPORT_DONE && !finish(import, own, error)))
        return fail_within(error, "%s", own->label);
    AUTO_FREE char *step = heap_format("%s %s", message.text, own->label);
    if (is_shown && message.kind == IMPORT_PROGRESS)
        import_show_progress(import, step, message.done, message.total);
    return true;
}

static size_t count_running(const struct layers *layers)
{
    size_t count = 0;
    for (size_t i = 0; i < layers->count; i++)
        count += layers->items[i].helper.control >= 0;
    return count;
}

/* Waits until one of them speaks. Only the first one's progress is shown. */
static bool hear_any(struct layers *layers, struct error *error)
{
    struct pollfd watched[1 + IMPORT_LAYERS_MAX] = {{layers->import->signals, POLLIN, 0}};
    for (size_t i = 0; i < layers->count; i++)
        watched[1 + i] = (struct pollfd){layers->items[i].helper.control, POLLIN, 0};
    poll(watched, 1 + layers->count, -1);
    bool is_first = true;
    for (size_t i = 0; i < layers->count; is_first &= watched[1 + i++].fd < 0)
        if (watched[1 + i].revents && !hear(layers->import, &layers->items[i], is_first, error))
            return false;
    return import_await(layers->import, -1, error);
}

/* The helper that asked can still write to its spool, so this one gets a copy, hashed as it is
 * made. */
static bool start(struct import *import, struct conversion *own, struct stretch bytes,
                  const struct digest *digest, struct error *error)
{
    AUTO_CLOSE int copy = import_scratch_file(import, error);
    AUTO_CLOSE int spool = import_scratch_file(import, error);
    struct import_job job = {.is_layer = true, .source_size = bytes.size};
    struct digest copied;
    snprintf(job.ref, sizeof job.ref, "%s", digest->hex);
    return copy >= 0 && spool >= 0 &&
           (own->file = store_create_layer(&import->work, &own->origin, error)) >= 0 &&
           import_hash_stretch(import, bytes, NULL, copy, &copied, error) &&
           digest_check(&copied, digest, error) &&
           importer_start(import, &own->helper, &job, (int[]){copy, spool, own->file}, 3, error);
}

bool layers_begin(struct layers *layers, const struct large_layer *layer, int file,
                  struct error *error)
{
    uint64_t size = whole_file(file).size;
    if (layers->count == IMPORT_LAYERS_MAX || layer->offset > size ||
        layer->size > size - layer->offset)
        return fail(error, "it changed while it was read; import it when it is at rest");
    struct conversion *own = ARRAY_PUSH(layers->items, layers->count);
    *own = (struct conversion){.helper = NO_HELPER, .file = -1};
    snprintf(own->label, sizeof own->label, "layer %u of %u", layer->number, layer->count);

    AUTO_FREE char *step = heap_format("checking %s", own->label);
    struct stretch bytes = {file, layer->offset, layer->size};
    struct digest digest;
    if (!import_hash_stretch(layers->import, bytes, step, -1, &digest, error) ||
        !digest_check(&digest, *layer->digest.hex ? &layer->digest : NULL, error))
        return fail_within(error, "%s", own->label);
    AUTO_FREE char *origin = heap_format(IMPORT_CONVERSION " layer %s", digest.hex);
    own->origin = digest_of(origin, strlen(origin));
    if (first_like(layers, own) != own || reuse(layers, own))
        return true;
    while (count_running(layers) >= (size_t)get_nprocs())
        if (!hear_any(layers, error))
            return false;
    AUTO_FREE char *converting = heap_format("converting %s", own->label);
    import_show_progress(layers->import, converting, 0, bytes.size);
    return start(layers->import, own, bytes, &digest, error) ||
           fail_within(error, "%s", own->label);
}

int layers_take(struct layers *layers, struct error *error)
{
    if (layers->taken == layers->count) {
        error_set(error, IMPORTER " asked for a layer too many");
        return -1;
    }
    struct conversion *next = &layers->items[layers->taken++], *own = first_like(layers, next);
    while (!own->record)
        if (!hear_any(layers, error))
            return -1;
    json_t *image = layers->import->record;
    json_object_update_missing_new(image, json_pack("{s[]}", "layers"));
    if (own == next)
        json_array_append(json_object_get(image, "layers"), own->record);

    AUTO_MOSAIC struct mosaic mosaic;
    int bundle = mosaic_open(&mosaic, own->file) ? mosaic_bundle(&mosaic) : -1;
    if (bundle < 0)
        error_set_errno(error, "cannot read %s", own->label);
    return bundle;
}
