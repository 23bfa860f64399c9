/* How a record of an audit log is signed; docs/receipts.md has the format. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SIGNING_SEED_SIZE = 32, PUBLIC_KEY_SIZE = 32, SIGNATURE_SIZE = 64 };

/* The record's hash follows this, so that no such signature can pass for a receipt's. */
#define SIGNED_RECORD_PREFIX "cordon audit log "

struct public_key {
    uint8_t bytes[PUBLIC_KEY_SIZE];
};

struct signature {
    struct public_key key;
    uint8_t bytes[SIGNATURE_SIZE];
};

struct signature signature_make(const uint8_t seed[SIGNING_SEED_SIZE], const void *message,
                                size_t size);
bool signature_holds(const struct signature *signature, const void *message, size_t size);

struct key_text {
    char hex[2 * PUBLIC_KEY_SIZE + 1];
};
struct key_text key_text(const struct public_key *key);
