// A single-threaded HTTP/1.1 load generator that can speak through a proxy.
//
// It only ever dials 127.0.0.1 and only ever names "localhost". A run has a
// warm-up, then a timed window between lines reading "start" and "stop", then
// one line of JSON. A response counts only if it has status 200 and the expected
// Content-Length, and that many bytes arrive.
//
// Build: cc -O2 -o load load.c -lssl -lcrypto

#define _GNU_SOURCE
#include <errno.h>
#include <getopt.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "load-usage.h"

#define MIN_WARMUP 0.3     // seconds
#define MAX_WARMUP 10.0    // seconds; --hold stops opening connections after this
#define STALL_AFTER 1.5    // seconds of silence that make a request an error
#define ERROR_BACKOFF 0.01 // seconds before redialing after an error
#define HOLD_PARALLELISM 32
#define MAX_SAMPLES (1 << 22)
#define WOULD_BLOCK (-1)

enum mode { CONNECT, ABSOLUTE, TLS, PLAIN, MODES };
static const char *const MODE_NAMES[MODES] = {"connect", "absolute", "tls", "plain"};

// E_STALE is a reused connection that closed before any byte of the response:
// the one failure that most HTTP clients retry unasked.
enum error { E_DIAL, E_TLS, E_STATUS, E_LENGTH, E_STALE, E_CUT, E_STALLED, E_DROPPED, ERRORS };
static const char *const ERROR_NAMES[ERRORS] = {"dial",  "tls", "status",  "length",
                                                "stale", "cut", "stalled", "dropped"};

enum state { CLOSED, DIALING, TUNNELING, HANDSHAKING, HEAD, BODY, HELD, RESTING };

struct conn {
    enum state state;
    int fd;
    SSL *ssl;
    SSL_SESSION *session;
    uint32_t events;
    bool warm, reused, server_closes;
    double began, last_heard, wake_at;
    long body_left;
    size_t head_length;
    char head[2048];
};

static struct {
    enum mode mode;
    int port, origin, connections;
    const char *path, *scheme, *ca;
    long length, read_rate;
    double seconds, rate;
    bool fresh, resume, hold, sync;
} opt = {.mode = MODES, .scheme = "http", .length = -1, .connections = 1, .seconds = 2};

static struct {
    long requests, bytes, handshakes, resumed;
} window; // zeroed when the warm-up ends

static long errors[ERRORS]; // warm-up included
static double last_error_at;
static float latencies[MAX_SAMPLES];
static char negotiated[96];

static struct conn *conns;
static int opened, warm, held, sleepers, poller;
static SSL_CTX *tls;
static char request[512], tunnel_request[128];

static void die(const char *message) {
    fprintf(stderr, "%s\n", message);
    ERR_print_errors_fp(stderr);
    exit(2);
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

// MARK: Connections

static void watch(struct conn *c, uint32_t events) {
    if (events == c->events) return;
    int op = !events ? EPOLL_CTL_DEL : c->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    struct epoll_event event = {.events = events, .data.ptr = c};
    if (epoll_ctl(poller, op, c->fd, &event)) die("epoll_ctl failed");
    c->events = events;
}

static void sleep_for(struct conn *c, double seconds) {
    watch(c, 0);
    c->wake_at = now() + seconds;
    sleepers++;
}

static void hang_up(struct conn *c) {
    SSL_free(c->ssl);
    ERR_clear_error();
    close(c->fd);
    c->ssl = NULL;
    c->events = 0;
    c->state = CLOSED;
}

static void fail(struct conn *c, enum error error) {
    errors[error]++;
    last_error_at = now();
    hang_up(c);
    if (error == E_DROPPED) held--;
    else sleep_for(c, ERROR_BACKOFF);
}

static void dial(struct conn *c) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)opt.port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    c->fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (c->fd < 0) die("socket failed: is the open-file limit too low?");
    setsockopt(c->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    c->state = DIALING;
    c->reused = false;
    c->head_length = 0;
    c->began = c->last_heard = now();
    if (connect(c->fd, (struct sockaddr *)&address, sizeof address) && errno != EINPROGRESS)
        fail(c, E_DIAL);
    else
        watch(c, EPOLLOUT);
}

// Requests are tiny and sent one at a time, so a short write is a failure.
static bool transmit(struct conn *c, const char *text) {
    int length = (int)strlen(text);
    return (c->ssl ? SSL_write(c->ssl, text, length) : write(c->fd, text, length)) == length;
}

// Returns the byte count, 0 if the connection has ended, or WOULD_BLOCK.
static long receive(struct conn *c, char *buffer, size_t capacity) {
    long n = c->ssl ? SSL_read(c->ssl, buffer, (int)capacity) : read(c->fd, buffer, capacity);
    if (n > 0) return n;
    bool blocked = c->ssl ? SSL_get_error(c->ssl, (int)n) == SSL_ERROR_WANT_READ
                          : n < 0 && errno == EAGAIN;
    return blocked ? WOULD_BLOCK : 0;
}

// MARK: Requests

static void send_request(struct conn *c) {
    if (c->reused) c->began = now();
    c->state = HEAD;
    c->head_length = 0;
    if (!transmit(c, request)) fail(c, c->reused ? E_STALE : E_CUT);
}

static void finish_request(struct conn *c) {
    if (window.requests < MAX_SAMPLES) latencies[window.requests] = (float)(now() - c->began);
    window.requests++;
    if (opt.hold) {
        c->state = HELD;
        held++;
    } else if (opt.fresh || c->server_closes) {
        if (c->ssl) SSL_shutdown(c->ssl);
        if (c->ssl && opt.resume) {
            SSL_SESSION_free(c->session);
            c->session = SSL_get1_session(c->ssl);
        }
        hang_up(c);
        dial(c);
    } else if (opt.rate) {
        static double next_turn;
        if (next_turn < now()) next_turn = now();
        next_turn += 1 / opt.rate;
        c->reused = true;
        c->state = RESTING;
        sleep_for(c, next_turn - now());
    } else {
        c->reused = true;
        send_request(c);
    }
}

static void continue_handshake(struct conn *c) {
    int result = SSL_connect(c->ssl);
    if (result != 1) {
        if (SSL_get_error(c->ssl, result) != SSL_ERROR_WANT_READ) fail(c, E_TLS);
        return;
    }
    window.handshakes++;
    window.resumed += SSL_session_reused(c->ssl);
    if (!*negotiated) {
        EVP_PKEY *key = X509_get0_pubkey(SSL_get0_peer_certificate(c->ssl));
        snprintf(negotiated, sizeof negotiated, "%s %s-%d", SSL_get_cipher_name(c->ssl),
                 EVP_PKEY_get0_type_name(key), EVP_PKEY_get_bits(key));
    }
    send_request(c);
}

static void start_handshake(struct conn *c) {
    c->state = HANDSHAKING;
    c->ssl = SSL_new(tls);
    if (!c->ssl || !SSL_set_fd(c->ssl, c->fd)) die("SSL_new failed");
    SSL_set_tlsext_host_name(c->ssl, "localhost");
    if (c->session) SSL_set_session(c->ssl, c->session);
    continue_handshake(c);
}

static void finish_dial(struct conn *c) {
    int error = 0;
    getsockopt(c->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    watch(c, EPOLLIN);
    if (error) {
        fail(c, E_DIAL);
    } else if (opt.mode == CONNECT) {
        c->state = TUNNELING;
        if (!transmit(c, tunnel_request)) fail(c, E_CUT);
    } else if (opt.mode == TLS) {
        start_handshake(c);
    } else {
        send_request(c);
    }
}

static void consume_body(struct conn *c, long count) {
    window.bytes += count;
    c->body_left -= count;
    if (c->body_left < 0) fail(c, E_LENGTH);
    else if (c->body_left == 0) finish_request(c);
    else if (opt.read_rate) sleep_for(c, (double)count / (double)opt.read_rate);
}

// Handles the response to CONNECT or to GET, once its head is complete.
static void consume_head(struct conn *c, long count) {
    c->head_length += count;
    c->head[c->head_length] = '\0';
    char *end = strstr(c->head, "\r\n\r\n");
    if (!end) {
        if (c->head_length == sizeof c->head - 1) fail(c, E_STATUS);
        return;
    }
    *end = '\0';
    const char *length = strcasestr(c->head, "\r\ncontent-length:");
    if (strncmp(c->head, "HTTP/1.", 7) || strncmp(c->head + 8, " 200", 4)) {
        fail(c, E_STATUS);
    } else if (c->state == TUNNELING) {
        start_handshake(c);
    } else if (!length || atol(strchr(length, ':') + 1) != opt.length) {
        fail(c, E_LENGTH);
    } else {
        warm += !c->warm;
        c->warm = true;
        c->server_closes = strcasestr(c->head, "\r\nconnection: close") != NULL;
        c->state = BODY;
        c->body_left = opt.length;
        consume_body(c, c->head + c->head_length - (end + 4));
    }
}

static enum error error_for_close(const struct conn *c) {
    if (c->state == HELD) return E_DROPPED;
    return c->state == HEAD && c->reused && !c->head_length ? E_STALE : E_CUT;
}

static void read_response(struct conn *c) {
    static char discard[1 << 16];
    do {
        bool in_head = c->state == TUNNELING || c->state == HEAD;
        long n = in_head ? receive(c, c->head + c->head_length, sizeof c->head - 1 - c->head_length)
                         : receive(c, discard, sizeof discard);
        if (n == WOULD_BLOCK) return;
        if (n == 0 || c->state == HELD) fail(c, error_for_close(c));
        else if (in_head) consume_head(c, n);
        else consume_body(c, n);
        // Bytes buffered inside OpenSSL do not wake epoll.
    } while (c->state >= HEAD && !c->wake_at && c->ssl && SSL_has_pending(c->ssl));
}

static void advance(struct conn *c) {
    c->last_heard = now();
    switch (c->state) {
    case CLOSED: dial(c); break;
    case DIALING: finish_dial(c); break;
    case RESTING: send_request(c); break;
    case HANDSHAKING: continue_handshake(c); break;
    default: read_response(c);
    }
}

// MARK: The run

static void turn(void) {
    struct epoll_event events[256];
    int count = epoll_wait(poller, events, 256, opt.rate ? 1 : 2);
    for (int i = 0; i < count; i++) advance(events[i].data.ptr);

    double time = now();
    for (struct conn *c = conns; sleepers && c < conns + opened; c++) {
        if (!c->wake_at || c->wake_at > time) continue;
        c->wake_at = 0;
        sleepers--;
        if (c->state != CLOSED) watch(c, EPOLLIN);
        advance(c);
    }
}

// Runs until every connection has been answered, or there are only failures.
static void warm_up(void) {
    for (double start = now(), elapsed = 0; elapsed < MAX_WARMUP; elapsed = now() - start) {
        while (opened < opt.connections && (!opt.hold || opened - warm < HOLD_PARALLELISM))
            dial(&conns[opened++]);
        turn();
        bool hopeless = !warm && last_error_at;
        if (elapsed > MIN_WARMUP && (warm == opt.connections || hopeless)) break;
    }
}

// Marks an edge of the window. The pause lets the caller read the subject's
// counters at exactly this point, and is kept out of the latencies.
static void mark(const char *edge) {
    double paused = now();
    puts(edge);
    fflush(stdout);
    char line[8];
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    if (opt.sync && (poll(&input, 1, 30000) != 1 || read(input.fd, line, sizeof line) <= 0))
        die("--sync: no reply");
    paused = now() - paused;
    for (struct conn *c = conns; c < conns + opened; c++) {
        c->began += paused;
        c->last_heard += paused;
    }
}

static int compare_floats(const void *a, const void *b) {
    float x = *(const float *)a, y = *(const float *)b;
    return (x > y) - (x < y);
}

static void report(double elapsed) {
    for (struct conn *c = conns; c < conns + opened; c++)
        if (c->state != CLOSED && c->state != HELD && now() - c->last_heard > STALL_AFTER)
            errors[E_STALLED]++;

    long samples = window.requests < MAX_SAMPLES ? window.requests : MAX_SAMPLES, total = 0;
    qsort(latencies, samples, sizeof *latencies, compare_floats);
    printf("{\"seconds\":%.3f,\"requests\":%ld,\"rps\":%.1f,\"bytes\":%ld,\"bytes_per_s\":%.0f,",
           elapsed, window.requests, (double)window.requests / elapsed, window.bytes,
           (double)window.bytes / elapsed);
    printf("\"p50_ms\":%.3f,\"p99_ms\":%.3f,", latencies[samples / 2] * 1e3,
           latencies[samples * 99 / 100] * 1e3);
    printf("\"handshakes\":%ld,\"resumed\":%ld,\"held\":%d,\"tls\":\"%s\",", window.handshakes,
           window.resumed, held, negotiated);
    for (int e = 0; e < ERRORS; e++) {
        printf("\"errors_%s\":%ld,", ERROR_NAMES[e], errors[e]);
        total += errors[e];
    }
    printf("\"errors\":%ld,\"last_error_at\":%.4f}\n", total, last_error_at);
    fflush(stdout);
}

static void parse_options(int argc, char **argv) {
    static const struct option options[] = {
        {"mode", 1, 0, 'm'},        {"port", 1, 0, 'p'},    {"origin", 1, 0, 'o'},
        {"path", 1, 0, 'u'},        {"length", 1, 0, 'l'},  {"scheme", 1, 0, 'S'},
        {"connections", 1, 0, 'c'}, {"seconds", 1, 0, 's'}, {"read-rate", 1, 0, 'R'},
        {"ca", 1, 0, 'a'},          {"fresh", 0, 0, 'f'},   {"resume", 0, 0, 'r'},
        {"hold", 0, 0, 'h'},        {"sync", 0, 0, 'y'},    {"rate", 1, 0, 'q'},
        {0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'm':
            for (opt.mode = 0; opt.mode < MODES && strcmp(optarg, MODE_NAMES[opt.mode]);) opt.mode++;
            break;
        case 'p': opt.port = atoi(optarg); break;
        case 'o': opt.origin = atoi(optarg); break;
        case 'u': opt.path = optarg; break;
        case 'l': opt.length = atol(optarg); break;
        case 'S': opt.scheme = optarg; break;
        case 'c': opt.connections = atoi(optarg); break;
        case 's': opt.seconds = atof(optarg); break;
        case 'R': opt.read_rate = atol(optarg); break;
        case 'q': opt.rate = atof(optarg); break;
        case 'a': opt.ca = optarg; break;
        case 'f': opt.fresh = true; break;
        case 'r': opt.resume = true; break;
        case 'h': opt.hold = true; break;
        case 'y': opt.sync = true; break;
        default: die(USAGE);
        }
    }
    if (!opt.origin) opt.origin = opt.port;
    bool valid = opt.mode < MODES && opt.port > 0 && opt.port < 65536 && opt.length >= 0 &&
                 opt.path && opt.path[0] == '/' && strlen(opt.path) < 256 &&
                 (!strcmp(opt.scheme, "http") || !strcmp(opt.scheme, "https")) &&
                 opt.connections > 0 && opt.connections <= 10000 && opt.read_rate >= 0 &&
                 opt.rate >= 0 && opt.seconds > 0 && opt.seconds <= 60;
    if (!valid) die(USAGE);
}

static void format_requests(void) {
    char host[32], prefix[64] = "";
    snprintf(host, sizeof host, "localhost:%d", opt.origin);
    if (opt.mode == ABSOLUTE) snprintf(prefix, sizeof prefix, "%s://%s", opt.scheme, host);
    snprintf(tunnel_request, sizeof tunnel_request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n", host,
             host);
    snprintf(request, sizeof request,
             "GET %s%s HTTP/1.1\r\nHost: %s\r\nUser-Agent: load\r\nAccept: */*\r\n\r\n", prefix,
             opt.path, host);
}

// One version, suite and group are offered, so every subject does the same cryptography.
static void configure_tls(void) {
    tls = SSL_CTX_new(TLS_client_method());
    if (!tls || !opt.ca || !SSL_CTX_load_verify_file(tls, opt.ca)) die("cannot load --ca");
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(tls), "localhost", 0);
    SSL_CTX_set_min_proto_version(tls, TLS1_3_VERSION);
    SSL_CTX_set_ciphersuites(tls, "TLS_AES_128_GCM_SHA256");
    SSL_CTX_set1_groups_list(tls, "X25519");
    SSL_CTX_set_read_ahead(tls, 1);
    if (opt.hold) SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    else if (!opt.fresh) SSL_CTX_set_default_read_buffer_len(tls, 1 << 17);
}

int main(int argc, char **argv) {
    parse_options(argc, argv);
    format_requests();
    if (opt.mode == CONNECT || opt.mode == TLS) configure_tls();
    signal(SIGPIPE, SIG_IGN);
    poller = epoll_create1(0);
    conns = calloc(opt.connections, sizeof *conns);
    if (poller < 0 || !conns) die("out of resources");

    warm_up();
    memset(&window, 0, sizeof window);
    mark("start");

    double start = now();
    while (now() - start < opt.seconds) turn();
    double elapsed = now() - start;
    mark("stop");
    report(elapsed);
    return 0;
}
