/* Writes each half's plan, joins the halves, and starts them. */
#include "host/launch/gateway_start.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>

#include "host/launch/lineage.h"
#include "host/sandbox/gateway.h"
#include "host/sandbox/scratch_disk.h"
#include "lib/base/descriptor.h"
#include "lib/jail/spawn.h"

enum { CA_FILE_MAX = 4 * 1024 * 1024 };

static int dialling_network = -1;

void gateway_dial_from(int network_namespace)
{
    dialling_network = network_namespace;
}

/* A file of them, as DIAL_FD_HOST_ADDRESSES; or -1. */
static int list_own_addresses(void)
{
    AUTO_BUFFER struct buffer lines = {0};
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return -1;
    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next) {
        const void *address = interface->ifa_addr;
        char text[INET6_ADDRSTRLEN];
        int family = address ? interface->ifa_addr->sa_family : AF_UNSPEC;
        if (family == AF_INET)
            inet_ntop(family, &((const struct sockaddr_in *)address)->sin_addr, text, sizeof text);
        else if (family == AF_INET6)
            inet_ntop(family, &((const struct sockaddr_in6 *)address)->sin6_addr, text,
                      sizeof text);
        else
            continue;
        buffer_add_text(&lines, text);
        buffer_add_text(&lines, "\n");
    }
    freeifaddrs(interfaces);
    return memory_file_of(&lines);
}

static bool start_on_network(struct helper *helper, const struct helper_spec *spec,
                             struct error *error)
{
    if (dialling_network < 0)
        return helper_start_on_network(helper, spec, error);
    AUTO_CLOSE int own = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (setns(dialling_network, CLONE_NEWNET) < 0)
        return fail_errno(error, "cannot enter the container's network namespace");
    bool started = helper_start_on_network(helper, spec, error);
    /* Under a rootless engine there is no way back. */
    setns(own, CLONE_NEWNET);
    return started;
}

static bool add_ca(const struct policy *policy, const struct egress_rule *rule, struct buffer *plan,
                   struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (rule->ca && !read_file(AT_FDCWD, rule->ca, CA_FILE_MAX, &text))
        error_set_errno(error, "cannot read %s", rule->ca);
    else if (rule->ca && !strstr(buffer_text(&text), "-----BEGIN CERTIFICATE-----"))
        error_set(error, "%s holds no certificate; give one in PEM form", rule->ca);
    else {
        buffer_put_string(plan, buffer_text(&text));
        return true;
    }
    return fail_within(error, "%s:%u: [egress %s]", policy->file.path, rule->line, rule->name);
}

static bool start_dial(struct sandbox_plan *plan, const struct proxy *proxy,
                       struct lineage *lineage, int other_half, struct error *error)
{
    const struct network_policy *network = &plan->policy->network;
    AUTO_BUFFER struct buffer bytes = {0};
    network_policy_encode(network, &bytes);
    for (size_t i = 0; i < network->rule_count; i++) {
        buffer_put_u32(&bytes, plan->gateway.rules[i].closed);
        buffer_put_u64(&bytes, plan->gateway.rules[i].sent);
        if (plan->recording_mode == RECORDING_REPLAYED)
            buffer_put_string(&bytes, "");
        else if (!add_ca(plan->policy, &network->rules[i], &bytes, error))
            return false;
    }
    size_t secret_count = network->secret_count;
    for (size_t i = 0; i < secret_count; i++)
        buffer_put_string(&bytes, plan->secrets.items[i]);
    buffer_put_string(&bytes, proxy->host);
    buffer_put_u32(&bytes, proxy->port);
    buffer_put_string(&bytes, plan->secrets.count > secret_count ? plan->secrets.items[secret_count]
                                                                 : NULL);
    uint8_t *key = memset(buffer_reserve(&bytes, GATEWAY_CA_KEY_SIZE), 0, GATEWAY_CA_KEY_SIZE);
    bytes.length += GATEWAY_CA_KEY_SIZE;
    if (network_has_protocol(network, PROTOCOL_TLS) &&
        !lineage_derive_key(lineage, key, &plan->gateway.ca_is_new, error))
        return false;

    struct dial_job job = {plan->recording_mode, .is_elsewhere = dialling_network >= 0};
    AUTO_CLOSE int file = memory_file_of(&bytes);
    explicit_bzero(key, GATEWAY_CA_KEY_SIZE);
    AUTO_CLOSE int addresses = job.is_elsewhere ? list_own_addresses() : -1;
    if (file < 0 || (job.is_elsewhere && addresses < 0))
        return fail_errno(error, "cannot prepare the gateway");
    AUTO_CLOSE int spool = job.recording_mode == RECORDING_MADE ? scratch_file_make(error) : -1;
    if (job.recording_mode == RECORDING_MADE && spool < 0)
        return false;
    const int fds[] = {file, other_half, addresses, plan->recording, spool};
    return (job.recording_mode == RECORDING_REPLAYED ? helper_start : start_on_network)(
        &plan->gateway.halves[HALF_DIAL],
        &(struct helper_spec){"cordon-gateway-dial", plan->waivers, &job, sizeof job, fds,
                              COUNT_OF(fds), &plan->cgroup, false},
        error);
}

static void encode_names(const char *hostname, const struct membership *membership,
                         struct buffer *bytes)
{
    const char *dot = strchr(hostname, '.');
    buffer_put_string(bytes, dot ? dot + 1 : NULL);
    buffer_put_u32(bytes, (uint32_t)membership->name_count);
    for (size_t i = 0; i < membership->name_count; i++) {
        buffer_put_string(bytes, membership->names[i].name);
        buffer_put_u32(bytes, membership->names[i].address);
    }
}

static void add_fixed_link(struct packets_job *job, const struct policy_link *link,
                           const struct membership *membership)
{
    struct fixed_link *fixed = &job->fixed[job->fixed_count++];
    fixed->own = link->fixed;
    for (size_t i = 0; i < membership->peer_count; i++) {
        const struct policy_link *theirs =
            network_find_link(&membership->peers[i].policy->network, link->name);
        fixed->peer_addresses[i] = theirs ? theirs->fixed.address : 0;
    }
}

static bool start_packets(struct sandbox_plan *plan, struct membership *membership, int other_half,
                          int frames, struct error *error)
{
    enum { FIRST_PEER = PACKETS_FD_FIRST_PEER - GATEWAY_FD_PLAN };
    const struct network_policy *network = &plan->policy->network;
    struct packets_job job = {.address = membership_address(membership),
                              .peer_count = (uint32_t)membership->peer_count};
    int fds[FIRST_PEER + GROUP_MEMBERS_MAX] = {-1, other_half, frames};
    AUTO_BUFFER struct buffer bytes = {0};
    network_policy_encode(network, &bytes);
    encode_names(plan->hostname, membership, &bytes);
    for (size_t i = 0; i < network->link_count; i++)
        if (network->links[i].fixed.address)
            add_fixed_link(&job, &network->links[i], membership);
    for (size_t i = 0; i < membership->peer_count; i++) {
        job.peer_addresses[i] = membership->peers[i].address;
        fds[FIRST_PEER + i] = membership->peers[i].socket;
    }
    AUTO_CLOSE int file = fds[0] = memory_file_of(&bytes);
    bool started = (file >= 0 || fail_errno(error, "cannot prepare the gateway")) &&
                   helper_start(&plan->gateway.halves[HALF_PACKETS],
                                &(struct helper_spec){
                                    "cordon-gateway-packets", plan->waivers, &job, sizeof job, fds,
                                    FIRST_PEER + membership->peer_count, &plan->cgroup, false},
                                error);
    for (size_t i = 0; i < membership->peer_count; i++)
        descriptor_close(&membership->peers[i].socket);
    return started;
}

bool gateway_start(struct sandbox_plan *plan, struct membership *membership,
                   const struct proxy *proxy, struct error *error)
{
    const struct network_policy *network = &plan->policy->network;
    struct gateway_parts *parts = &plan->gateway;
    struct lineage lineage = lineage_from(json_object_get(plan->origin.history, "lineage"));
    plan->lineage = lineage_save(&lineage);
    if (!network_is_declared(network))
        return true;
    for (size_t i = 0; i < membership->peer_count; i++)
        if ((parts->links[parts->link_count++] =
                 descriptor_copy_above(membership->peers[i].socket, 0)) < 0)
            return fail_errno(error, "cannot prepare the gateway");

    int wire[] = {-1, -1}, between[] = {-1, -1};
    bool joined = packet_socket_pair(wire) &&
                  (network->rule_count == 0 ||
                   socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, between) == 0);
    parts->frames = wire[0];
    AUTO_CLOSE int frames = wire[1];
    AUTO_CLOSE int packets_end = between[0];
    AUTO_CLOSE int dial_end = between[1];
    if (!joined)
        return fail_errno(error, "cannot prepare the gateway");
    bool started =
        (network->rule_count == 0 || start_dial(plan, proxy, &lineage, dial_end, error)) &&
        start_packets(plan, membership, packets_end, frames, error);
    json_object_update_new(plan->lineage, lineage_save(&lineage));
    return started;
}
