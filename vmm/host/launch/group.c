#include "host/launch/group.h"

#include <string.h>

#include "host/control/registry.h"
#include "host/launch/links.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/matching.h"

static const char *sandbox_called(const struct member *member, const struct known_name *known)
{
    return known->peer == NO_PEER ? member->name : member->membership.peers[known->peer].sandbox;
}

/* A name must mean one thing to a guest, so that no member can stand in for another, or for a host
 * of its peer's rules. A pool is one thing only if each member that has the name says so. */
static bool check_names(const struct member *member, struct error *error)
{
    const struct membership *own = &member->membership;
    for (const struct known_name *known = own->names; known < own->names + own->name_count;
         known++) {
        const struct egress_rule *rule =
            network_rule_for_lookup(&member->policy.network, known->name);
        for (const struct known_name *rival = own->names; rival < known; rival++)
            if (strcmp(rival->name, known->name) == 0 &&
                (rival->kind != NAME_OF_POOL || known->kind != NAME_OF_POOL))
                return fail(error,
                            "%s and %s are both called %s on the links of %s; give one another "
                            "`name` under [link], or give both that name as a `pool`",
                            sandbox_called(member, rival), sandbox_called(member, known),
                            known->name, member->name);
        if (known->peer != NO_PEER && rule && !rule->is_public)
            return fail(error,
                        "%s is called %s on a link, which is also a host of [egress %s] in %s; "
                        "give it another `name` under [link]",
                        sandbox_called(member, known), known->name, rule->name,
                        member->policy.file.path);
    }
    return true;
}

static bool check_addresses(const struct member *one, const struct member *other,
                            struct error *error)
{
    const struct network_policy *network = &one->policy.network;
    for (const struct policy_link *link = network->links;
         link < network->links + network->link_count; link++) {
        const struct policy_link *theirs = network_find_link(&other->policy.network, link->name);
        if (!theirs)
            continue;
        if (link->fixed.mask != theirs->fixed.mask ||
            (link->fixed.address ^ theirs->fixed.address) & link->fixed.mask)
            return fail(error,
                        "%s and %s are not in one subnet on [link %s]; give each member an "
                        "`address` in the same subnet, or none",
                        other->name, one->name, link->name);
        if (link->fixed.address && link->fixed.address == theirs->fixed.address)
            return fail(error, "%s and %s are both at %s on [link %s]; give one another `address`",
                        other->name, one->name, ipv4_text(link->fixed.address).text, link->name);
    }
    return true;
}

static bool check_apart(const struct member *one, const struct member *other, struct error *error)
{
    if (strcmp(one->name, other->name) == 0)
        return fail(error, "%s and %s would both be named %s; give the files different names",
                    other->policy.file.path, one->policy.file.path, one->name);
    for (size_t i = 0; i < one->policy.output_count; i++) {
        for (size_t j = 0; j < other->policy.output_count; j++) {
            const char *to = one->policy.outputs[i].to, *other_to = other->policy.outputs[j].to;
            if (path_within(to, other_to) || path_within(other_to, to))
                return fail(error, "%s and %s both write to %s; give each a `to` of its own",
                            other->policy.file.path, one->policy.file.path, to);
        }
    }
    return true;
}

static void find_peers(struct group *group, struct member *member)
{
    struct membership *own = &member->membership;
    for (const struct member *other = group->members; other < group->members + group->count;
         other++) {
        own->policies[other - group->members] = &other->policy;
        if (other == member || !shares_a_link(&member->policy, &other->policy))
            continue;
        own->peers[own->peer_count++] =
            (struct peer){other->name, &other->policy, membership_address(&other->membership), -1};
    }
    membership_gather_names(own, &member->policy);
}

static bool check_out_of_reach(const struct policy_secret *secret, const struct policy *reader,
                               struct error *error)
{
    AUTO_FREE char *file = secret->file ? path_resolve(secret->file) : NULL;
    for (size_t i = 0; file && i < reader->input_count; i++)
        if (path_within(file, reader->inputs[i].from))
            return fail(error,
                        "[input %s] in %s holds %s, the file of another member's [%s%s]; keep "
                        "that file elsewhere",
                        reader->inputs[i].name, reader->file.path, file,
                        secret->name ? "secret " : "proxy", secret->name ?: "");
    for (size_t i = 0; file && i < reader->share_count; i++)
        if (path_within(file, reader->shares[i].from))
            return fail(error,
                        "[share %s] in %s holds %s, the file of another member's secret; keep that "
                        "file elsewhere",
                        reader->shares[i].name, reader->file.path, file);
    return true;
}

static bool check_secrets_apart(const struct group *group, struct error *error)
{
    for (const struct member *keeper = group->members; keeper < group->members + group->count;
         keeper++)
        for (const struct member *reader = group->members; reader < group->members + group->count;
             reader++) {
            const struct network_policy *kept = &keeper->policy.network;
            for (size_t i = 0; reader != keeper && i <= kept->secret_count; i++)
                if (!check_out_of_reach(i < kept->secret_count ? &kept->secrets[i]
                                                               : &kept->proxy.credentials,
                                        &reader->policy, error))
                    return false;
        }
    return true;
}

bool group_arrange(struct group *group, const char *name, struct error *error)
{
    if (!check_secrets_apart(group, error))
        return false;
    for (uint32_t i = 0; i < group->count; i++) {
        struct member *member = &group->members[i];
        AUTO_FREE char *stem = stem_of(&member->policy);
        member->name = heap_format("%s.%s", name, stem);
        member->membership = (struct membership){.group = name, .log = &group->log, .index = i};
        if (!registry_check_name(member->name, error))
            return fail_within(error, "a member is named after its policy's file");
        for (const struct member *other = group->members; other < member; other++)
            if (!check_apart(member, other, error) || !check_addresses(member, other, error))
                return false;
    }
    for (struct member *member = group->members; member < group->members + group->count; member++) {
        find_peers(group, member);
        if (!check_names(member, error))
            return false;
    }
    return true;
}

static struct peer *peer_in(struct member *member, const struct member *other)
{
    for (size_t i = 0; i < member->membership.peer_count; i++)
        if (member->membership.peers[i].sandbox == other->name)
            return &member->membership.peers[i];
    return NULL;
}

bool group_open(struct group *group, const char *audit_path, struct error *error)
{
    raise_descriptor_limit();
    for (struct member *one = group->members; one < group->members + group->count; one++) {
        for (struct member *other = group->members; other < one; other++) {
            struct peer *there = peer_in(one, other), *back = peer_in(other, one);
            int ends[2];
            if (!there || !back)
                continue;
            if (!packet_socket_pair(ends))
                return fail_errno(
                    error,
                    "cannot make the links, which take two descriptors for each pair of peers");
            there->socket = ends[0];
            back->socket = ends[1];
        }
    }
    group->log = audit_log_new();
    return audit_log_open(&group->log, audit_path, error) && audit_log_share(&group->log, error);
}

void group_close_links(struct group *group)
{
    for (struct member *member = group->members; member < group->members + group->count; member++)
        for (size_t i = 0; i < member->membership.peer_count; i++)
            descriptor_close(&member->membership.peers[i].socket);
}

void group_free(struct group *group)
{
    group_close_links(group);
    for (struct member *member = group->members; member < group->members + group->count; member++) {
        membership_free_names(&member->membership);
        free(member->name);
        policy_free(&member->policy);
    }
    audit_log_close(&group->log);
}
