/* `cordon serve` and `cordon mcp` are programs of the Python package. Their flags are listed here
 * for the help, the man pages and the completions. */
#include <errno.h>
#include <unistd.h>

#include "lib/base/places.h"
#include "programs/cli/cli.h"

#define PASSED_ON(letter, name, value, help) \
    { \
        letter, name, value, help, FLAG_LIST, &passed_on \
    }
#define POLICY_FLAGS \
    PASSED_ON('p', "policy", "FILE", "All that a sandbox is given (default: the empty policy)"), \
        PASSED_ON(0, "ceiling", "FILE", "Refuse a policy that is above this one too")

static struct string_list passed_on;

static const struct flag serve_flags[] = {
    POLICY_FLAGS,
    PASSED_ON(0, "listen", "HOST:PORT", "Where to listen (default: 127.0.0.1:49982)"),
    PASSED_ON(0, "certificate", "FILE", "Serve TLS with this chain, as only loopback need not"),
    PASSED_ON(0, "private-key", "FILE", "That certificate's key"),
    PASSED_ON(0, "build-policy", "FILE", "All that a template's build is given"),
    PASSED_ON(0, "max-sandboxes", "N", "Refuse more sandboxes than this (default: 64)"),
    PASSED_ON(0, "max-memory", "SIZE",
              "Refuse more memory than this, in all (default: the host's)"),
    PASSED_ON(0, "max-request", "SIZE", "Refuse a larger upload (default: 1G)"),
    {0},
};

static const struct flag mcp_flags[] = {
    POLICY_FLAGS,
    PASSED_ON(0, "image", "IMAGE", "Use this image in place of the policy's"),
    {0},
};

static bool hand_over(struct invocation *invocation, struct error *error)
{
    const char *name = invocation->command->name;
    AUTO_FREE char *self = place_of_builtin("cordon"), *program = heap_format("cordon-%s", name);
    setenv("CORDON_PROGRAM", self, true);
    setenv("CORDON_EMULATE", invocation->emulate ? "1" : "0", true);
    invocation->words[0] = program;
    execvp(program, invocation->words);
    if (errno != ENOENT)
        return fail_errno(error, "cannot run %s", program);
    return fail(error,
                "%s is not on PATH; it comes with the Python package, so run `pip install "
                "'./python[%s]'` in Cordon's checkout",
                program, name);
}

const struct command_spec serve_command = {
    .name = "serve",
    .usage = "[FLAGS]",
    .summary = "Serve E2B's API, so that programs written for it use sandboxes on this machine",
    .flags = serve_flags,
    .no_operands = "`cordon serve` takes no arguments; give the policy with -p",
    .run = hand_over,
};

const struct command_spec mcp_command = {
    .name = "mcp",
    .usage = "[FLAGS]",
    .summary = "Give a model one sandbox, as an MCP server on stdin and stdout",
    .flags = mcp_flags,
    .no_operands = "`cordon mcp` takes no arguments; give the policy with -p",
    .run = hand_over,
};
