#include "host/service/serve.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/service/detached.h"
#include "lib/base/descriptor.h"

/* More connections wait in the socket's backlog. */
enum { SESSIONS_MAX = 4 * SANDBOX_JOBS_MAX };

/* How long to leave the socket alone, when this process has no descriptor to spare. */
#define ACCEPT_PAUSE (100 * MILLISECOND)

/* The folder keeps others out. This holds even if its mode is changed, and keeps out root too, who
 * could be led to act on a name that another user chose. */
static bool is_owner(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

static bool accept_client(struct service *service)
{
    AUTO_CLOSE int fd = accept4(service->listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 || !is_owner(fd))
        return fd >= 0;
    struct session *session = heap_zeroed(sizeof *session);
    session->next = service->sessions;
    session->service = service;
    session->sandbox = service->run.sandbox;
    session->connection = connection_open(descriptor_take(&fd));
    service->sessions = session;
    service->session_count++;
    return true;
}

static void hear(struct session *session, const struct turn *turn)
{
    connection_advance(&session->connection, turn);
    for (json_t *message; (message = connection_receive(&session->connection));
         json_decref(message)) {
        if (!session->kind && !session->answered)
            session_take_request(session, message);
        else if (session->kind && session->active && session->kind->hear)
            session->kind->hear(session, message);
    }
}

static bool is_spent(const struct session *session)
{
    const struct connection *connection = &session->connection;
    if (session->active || session->kind == &stop_kind)
        return false;
    return connection->closed ||
           (session->answered && !session->stays_open && connection->outgoing.length == 0);
}

/* Returns whether any has work under way. */
static bool advance_sessions(struct service *service)
{
    bool busy = false;
    for (struct session **link = &service->sessions; *link;) {
        struct session *session = *link;
        session->active = session->active && session->kind->advance(session);
        busy |= session->active;
        if (is_spent(session)) {
            *link = session->next;
            service->session_count--;
            connection_close(&session->connection);
            free(session);
        } else {
            link = &session->next;
        }
    }
    return busy;
}

static void notice_end(struct service *service)
{
    struct sandbox *sandbox = service->run.sandbox;
    if (sandbox_vm_end(sandbox))
        service_end(service, sandbox_vm(sandbox)->end);
    else if (clock_now() >= sandbox_life(sandbox)->deadline)
        service_end(service, outcome_of_deadline(sandbox));
    else if (service->expires && clock_now() >= service->expires)
        service_expire(service);
}

void service_serve(struct service *service)
{
    struct sandbox *sandbox = service->run.sandbox;
    for (int64_t accept_at = 0;;) {
        notice_end(service);
        if (!advance_sessions(service) && service_is_ending(service))
            break;
        TURN(turn);
        if (!service_is_ending(service))
            turn_wake_at(&turn, sandbox_vm_end(sandbox) ? 0 : sandbox_life(sandbox)->deadline);
        if (!service_is_ending(service) && service->expires)
            turn_wake_at(&turn, service->expires);
        if (clock_now() < accept_at)
            turn_wake_at(&turn, accept_at);
        else if (service->session_count < SESSIONS_MAX)
            turn_watch(&turn, service->listener, POLLIN);
        journal_watch(&service->journal, &turn);
        sandbox_watch(sandbox, &turn);
        for (struct session *session = service->sessions; session; session = session->next) {
            connection_watch(&session->connection, &turn);
            if (session->active && session->kind->watch)
                session->kind->watch(session, &turn);
        }
        turn_wait(&turn);

        int number = sandbox_advance(sandbox, &turn);
        if (signal_stops(number))
            service_end(service, outcome_of_stop(number));
        if (turn_ready(&turn, service->journal.pipe[0], POLLIN))
            journal_advance(&service->journal);
        for (struct session *session = service->sessions; session; session = session->next)
            hear(session, &turn);
        if (turn_ready(&turn, service->listener, POLLIN) && !accept_client(service))
            accept_at = deadline_after(ACCEPT_PAUSE);
    }
    detached_forget_all(service);
}

bool service_answer_stops(struct service *service, json_t *result)
{
    bool heard = false;
    for (struct session *session = service->sessions; session; session = session->next) {
        if (session->kind != &stop_kind || session->answered)
            continue;
        session_answer(session, json_pack("{sO}", "result", result));
        heard |= session->connection.outgoing.length == 0;
    }
    return heard;
}
