/* SHA-256, as lower-case hex. */
#pragma once

/* The EVP interface would load OpenSSL's providers and configuration file at every start. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>
#include <stdbool.h>
#include <stddef.h>

struct digest {
    char hex[2 * SHA256_DIGEST_LENGTH + 1];
};

struct hasher {
    SHA256_CTX context;
};

struct hasher hasher_start(void);
void hasher_add(struct hasher *hasher, const void *bytes, size_t size);
/* One entry of a tree's hash, as docs/audit.md defines it. `content` is NULL for a folder. */
void hasher_add_entry(struct hasher *hasher, unsigned mode, const struct digest *content,
                      const char *path);
struct digest hasher_finish(struct hasher *hasher);

struct digest digest_of(const void *bytes, size_t size);
/* Reads from the descriptor's position to its end. Leaves the cause in errno. */
bool digest_of_file(int fd, struct digest *digest);
/* Accepts exactly 64 lower-case hex digits. */
bool digest_parse(const char *text, struct digest *digest);
