/* The guest's DNS server. It answers from the plan alone, and has nobody to ask. */
#pragma once

#include "jailed/packets/dns.h"
#include "lib/protocol/gateway.h"

/* False if the plan is malformed. */
bool resolver_start(const struct packets_job *job, struct cursor plan);
/* Logs the lookup, and gives the size of its answer; 0 if it gets none. */
size_t resolver_answer(struct cursor message, uint8_t answer[DNS_ANSWER_MAX]);
/* The name that an address was made up for, or NULL. It lasts as long as the process. */
const char *resolver_name_of(uint32_t address);
/* Whether the address means something only on the guest's own network. */
bool resolver_owns(uint32_t address);
