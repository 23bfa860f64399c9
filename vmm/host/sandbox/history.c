#include "host/sandbox/history.h"

#include <sys/param.h>

#include "host/sandbox/firing.h"
#include "lib/formats/json.h"

json_t *history_of(const struct tripwires *tripwires)
{
    const struct network_policy *network = &tripwires->plan->policy->network;

    json_t *read = json_object();
    for (uint32_t i = 0; i < tripwires->plan->input_count; i++)
        if (tripwires->watched >> i & 1)
            json_object_set_new(read, tripwires->plan->inputs[i].name,
                                watch_save(&tripwires->watch, i));
    json_t *withheld = json_object();
    for (uint32_t i = 0; i < tripwires->plan->input_count; i++)
        if (tripwires->plan->inputs[i].withheld.count > 0)
            json_object_set_new(withheld, tripwires->plan->inputs[i].name,
                                json_texts(&tripwires->plan->inputs[i].withheld));
    json_t *rules = json_object();
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct rule_state *rule = &tripwires->gateway->parts.rules[i];
        json_object_set_new(rules, network->rules[i].name,
                            json_pack("{sb sI}", "sealed",
                                      (int)(tripwires->gateway->parts.sealed >> i & 1), "sent",
                                      (json_int_t)MIN(rule->sent, INT64_MAX)));
    }
    return json_pack("{sb sb so so so so so sb sb so sb}", "flushes",
                     !tripwires->plan->origin.agent_cannot_flush, "share_device",
                     tripwires->plan->policy->has_share_device, "unwatched",
                     json_texts(&tripwires->unwatched), "withheld", withheld, "tally",
                     tally_save(&tripwires->tally), "read", read, "rules", rules, "closed_all",
                     tripwires->closed_all, "takes_name",
                     !tripwires->plan->origin.agent_is_nameless, "lineage",
                     json_incref(tripwires->plan->lineage), "baseline_cpu",
                     tripwires->plan->machine.has_baseline_cpu);
}

uint64_t history_narrow_rules(const json_t *history, const struct network_policy *network,
                              struct rule_state *rules)
{
    uint64_t sealed = 0;
    for (size_t i = 0; i < network->rule_count; i++) {
        const json_t *rule =
            json_object_get(json_object_get(history, "rules"), network->rules[i].name);
        json_int_t sent = json_integer_value(json_object_get(rule, "sent"));
        rules[i].sent = MAX(rules[i].sent, (uint64_t)MAX(sent, 0));
        if (json_is_true(json_object_get(history, "closed_all")) ||
            json_is_true(json_object_get(rule, "sealed"))) {
            sealed |= UINT64_C(1) << i;
            rules[i].closed = true;
        }
    }
    return sealed;
}

/* A file that the guest has cached is never read from the disk again, so an input that nobody
 * watched counts as read, all of it. */
static void replay_input(struct tripwires *tripwires, uint32_t index, const json_t *read)
{
    const struct packed_input *input = &tripwires->plan->inputs[index];
    const char *canary = canary_name_of(input);
    AUTO_FREE char *what =
        heap_format("[%s %s] %s", canary ? "canary" : "input", canary ?: input->name,
                    read ? "was read before the snapshot"
                         : "was not watched up to the snapshot, so the task may have read it");
    trip_raise(tripwires,
               &(struct trip){canary ? TRIGGER_CANARY : TRIGGER_READ, canary ?: input->name, what,
                              -1, false},
               read ? watch_restore(&tripwires->watch, index, read) : watch_readable_files(input));
}

/* Likewise for a share, of which the guest may have anything in its memory. */
static void replay_share(struct tripwires *tripwires, const char *name)
{
    AUTO_FREE char *what = heap_format(
        "[share %s] was not watched up to the snapshot, so the task may have read it", name);
    string_list_add(&tripwires->unwatched, name);
    if (tally_awaits(&tripwires->tally, TRIGGER_READ, name))
        trip_raise(tripwires, &(struct trip){TRIGGER_READ, name, what, -1, false}, UINT32_MAX);
}

void history_replay(struct tripwires *tripwires, const json_t *history)
{
    struct tally *tally = &tripwires->tally;
    tripwires->closed_all = json_is_true(json_object_get(history, "closed_all"));
    tally_restore(tally, json_object_get(history, "tally"));
    for (size_t i = 0; i < tally->wire_count; i++)
        if (tally->wires[i].fired)
            trip_close(tripwires, &tally->wires[i].declared->does);
    trip_catch_up(tripwires);
    const json_t *unwatched = json_object_get(history, "unwatched");
    for (size_t i = 0; i < json_array_size(unwatched); i++)
        replay_share(tripwires, json_string_value(json_array_get(unwatched, i)) ?: "");
    for (uint32_t i = 0; i < tripwires->plan->input_count; i++)
        if (tripwires->watched >> i & 1)
            replay_input(
                tripwires, i,
                json_object_get(json_object_get(history, "read"), tripwires->plan->inputs[i].name));
}
