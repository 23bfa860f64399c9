/* Usage: tls-server KEY CERTIFICATE MIB
 * The benchmark's HTTPS server, on the listener that is its descriptor 3. /large has that many MiB,
 * and any other path one byte. It serves one connection at a time, for as long as that lasts. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum { LISTENER = 3, BLOCK = 1 << 20 };

static bool answer(SSL *tls, size_t blocks)
{
    static char block[BLOCK];
    char head[4096] = "";
    for (size_t length = 0, got; !strstr(head, "\r\n\r\n"); length += got)
        if (!SSL_read_ex(tls, head + length, sizeof head - 1 - length, &got))
            return false;
    blocks = strstr(head, "GET /large ") ? blocks : 0;
    bool closes = strstr(head, "Connection: close");
    int size = snprintf(head, sizeof head, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n%s\r\n%s",
                        blocks ? blocks * BLOCK : 1, closes ? "Connection: close\r\n" : "",
                        blocks ? "" : "x");
    bool is_sent = SSL_write(tls, head, size) > 0;
    for (; is_sent && blocks > 0; blocks--)
        is_sent = SSL_write(tls, block, sizeof block) > 0;
    return is_sent;
}

int main(int argc, char **argv)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (argc != 4 || !SSL_CTX_use_PrivateKey_file(context, argv[1], SSL_FILETYPE_PEM) ||
        !SSL_CTX_use_certificate_chain_file(context, argv[2]))
        return 1;
    signal(SIGPIPE, SIG_IGN);
    for (int client; (client = accept4(LISTENER, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(client)) {
        setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        SSL *tls = SSL_new(context);
        SSL_set_fd(tls, client);
        for (bool is_open = SSL_accept(tls) == 1; is_open;)
            is_open = answer(tls, strtoul(argv[3], NULL, 10));
        SSL_free(tls);
    }
    return 1;
}
