/* The rate limits under [limits], which a policy sets and a ceiling caps. */
#pragma once

#include "lib/policy/schema.h"
#include "lib/policy/values.h"

value_parser value_byte_rate, value_operation_rate;

/* For a structure that starts with a struct policy. */
#define RATE_KEYS \
    KEY(policy, "disk_rate", rates.disk_bytes, value_byte_rate), \
        KEY(policy, "disk_iops", rates.disk_operations, value_operation_rate), \
        KEY(policy, "network_rate", rates.network_bytes, value_byte_rate)
