#include "host/service/carrier.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/places.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"

static _Noreturn void give_up(void)
{
    say("this program is a part of Cordon, and is started by the `cordon` of its own build");
    _exit(STATUS_FAILED);
}

void carry_bytes(struct carrier *carrier, void *bytes, size_t size)
{
    if (carrier->is_packing) {
        buffer_put_u64(&carrier->bytes, size);
        buffer_add(&carrier->bytes, bytes, size);
    } else if (cursor_u64(&carrier->rest) != size || !cursor_copy(&carrier->rest, bytes, size)) {
        give_up();
    }
}

void *carry_array(struct carrier *carrier, void *array, size_t size)
{
    if (size == 0)
        return carrier->is_packing ? array : NULL;
    array = carrier->is_packing ? array : heap_zeroed(size);
    carry_bytes(carrier, array, size);
    return array;
}

void carry_texts(struct carrier *carrier, ...)
{
    va_list texts;
    va_start(texts, carrier);
    for (char **text; (text = va_arg(texts, char **));) {
        if (*text && carrier->is_packing)
            buffer_put_string(&carrier->bytes, *text);
        else if (*text)
            *text = heap_string(cursor_string(&carrier->rest));
    }
    va_end(texts);
}

void carry_lists(struct carrier *carrier, ...)
{
    va_list lists;
    va_start(lists, carrier);
    for (struct string_list *list; (list = va_arg(lists, struct string_list *));) {
        if (carrier->is_packing) {
            buffer_put_strings(&carrier->bytes, list);
        } else {
            *list = (struct string_list){0};
            cursor_strings(&carrier->rest, list);
        }
    }
    va_end(lists);
}

void carry_descriptors(struct carrier *carrier, const int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0)
            fcntl(fds[i], F_SETFD, carrier->is_packing ? 0 : FD_CLOEXEC);
}

void carry_json(struct carrier *carrier, json_t **value)
{
    if (!*value)
        return;
    AUTO_FREE char *line = carrier->is_packing ? json_line(*value) : NULL;
    if (line)
        buffer_put_string(&carrier->bytes, line);
    else if (!(*value = json_loads(cursor_string(&carrier->rest), 0, NULL)))
        give_up();
}

void carry_tripwires(struct carrier *carrier, struct tripwire_policy *tripwires)
{
    FOR_EACH_CARRIED (carrier, canary, tripwires->canaries, tripwires->canary_count) {
        carry_texts(carrier, &canary->name, &canary->path, NULL);
        carry_lists(carrier, &canary->text, NULL);
    }
    FOR_EACH_CARRIED (carrier, wire, tripwires->wires, tripwires->wire_count) {
        carry_texts(carrier, &wire->name, &wire->when.subject, &wire->notify, NULL);
        carry_lists(carrier, &wire->does.closes, NULL);
    }
}

static void carry_secret(struct carrier *carrier, struct policy_secret *secret)
{
    carry_texts(carrier, &secret->name, &secret->variable, &secret->file, &secret->egress,
                &secret->header, NULL);
}

static void carry_network(struct carrier *carrier, struct network_policy *network)
{
    FOR_EACH_CARRIED (carrier, rule, network->rules, network->rule_count) {
        ptrdiff_t anyones = rule->anyones ? rule->anyones - rule->hosts : -1;
        carry_texts(carrier, &rule->name, &rule->dial_host, &rule->ca, NULL);
        carry_lists(carrier, &rule->methods, &rule->prefixes, NULL);
        FOR_EACH_CARRIED (carrier, host, rule->hosts, rule->host_count)
            carry_texts(carrier, &host->name, NULL);
        rule->anyones = anyones < 0 ? NULL : rule->hosts + anyones;
        rule->ports = carry_array(carrier, rule->ports, rule->port_count * sizeof *rule->ports);
    }
    FOR_EACH_CARRIED (carrier, link, network->links, network->link_count) {
        carry_texts(carrier, &link->name, &link->host_name, NULL);
        carry_lists(carrier, &link->aliases, &link->pools, NULL);
    }
    FOR_EACH_CARRIED (carrier, secret, network->secrets, network->secret_count)
        carry_secret(carrier, secret);
    carry_texts(carrier, &network->proxy.host, NULL);
    carry_secret(carrier, &network->proxy.credentials);
}

void carry_policy(struct carrier *carrier, struct policy **whole)
{
    struct policy *policy = *whole = carry_array(carrier, *whole, sizeof **whole);
    struct buffer *text = &policy->file.text;
    if (carrier->is_packing)
        carry_array(carrier, buffer_bytes(text), text->length);
    else
        *text = (struct buffer){carry_array(carrier, NULL, text->length), text->length, 0,
                                text->length};
    carry_texts(carrier, &policy->file.path, &policy->file.folder, &policy->image,
                &policy->hostname, &policy->kernel, &policy->modules, NULL);
    FOR_EACH_CARRIED (carrier, input, policy->inputs, policy->input_count) {
        carry_texts(carrier, &input->name, &input->from, &input->path, &input->owner, NULL);
        carry_lists(carrier, &input->exclude, &input->allow, NULL);
    }
    FOR_EACH_CARRIED (carrier, share, policy->shares, policy->share_count) {
        carry_texts(carrier, &share->name, &share->from, &share->path, &share->owner, NULL);
        carry_lists(carrier, &share->exclude, &share->allow, &share->protect, &share->unprotect,
                    NULL);
    }
    FOR_EACH_CARRIED (carrier, output, policy->outputs, policy->output_count)
        carry_texts(carrier, &output->name, &output->path, &output->changes, &output->to, NULL);
    FOR_EACH_CARRIED (carrier, expose, policy->exposes, policy->expose_count)
        carry_texts(carrier, &expose->name, NULL);
    carry_network(carrier, &policy->network);
    carry_tripwires(carrier, &policy->tripwires);
}

void carrier_execute(struct carrier *carrier, const char *program, struct error *error)
{
    AUTO_FREE char *path = place_of_builtin(program);
    AUTO_CLOSE int file = memory_file_of(&carrier->bytes);
    AUTO_FREE char *number = heap_format("%d", file);
    carry_descriptors(carrier, &file, 1);
    if (file >= 0)
        execv(path, (char *[]){(char *)program, number, NULL});
    error_set_errno(error, "cannot start %s", path);
    if (errno == ENOENT)
        error_add_remedy(error, "; run `make` to build it");
}

void carrier_arrive(struct carrier *carrier, char **words)
{
    *carrier = (struct carrier){0};
    AUTO_CLOSE int file = words[0] && words[1] ? (int)strtol(words[1], NULL, 10) : -1;
    json_use_checked_heap();
    if (file <= STDERR_FILENO || !read_to_end(file, SIZE_MAX - 1, &carrier->bytes))
        give_up();
    carrier->rest = cursor_over(buffer_bytes(&carrier->bytes), carrier->bytes.length);
}

void carrier_finish(struct carrier *carrier)
{
    if (!cursor_finished(&carrier->rest))
        give_up();
    buffer_free(&carrier->bytes);
}
