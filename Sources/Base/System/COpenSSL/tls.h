// Macros for TLS sessions.
#include <openssl/ssl.h>

static const uint64_t shim_op_baseline = SSL_OP_NO_COMPRESSION | SSL_OP_ENABLE_MIDDLEBOX_COMPAT;
static const uint64_t shim_op_no_renegotiation = SSL_OP_NO_RENEGOTIATION;
static const uint64_t shim_op_no_ticket = SSL_OP_NO_TICKET;
static const uint64_t shim_op_legacy_server_connect = SSL_OP_LEGACY_SERVER_CONNECT;

static inline long shim_set_mode(SSL_CTX *context, long mode) { return SSL_CTX_set_mode(context, mode); }
static inline long shim_set_session_cache_mode(SSL_CTX *context, long mode) {
    return SSL_CTX_set_session_cache_mode(context, mode);
}
// OpenSSL 3.4 deprecates this for a function that 3.0 lacks. A time of 0 stands for every session.
static inline void shim_flush_sessions(SSL_CTX *context) { SSL_CTX_flush_sessions(context, 0); }
static inline void shim_set_session_cache_size(SSL_CTX *context, long size) {
    SSL_CTX_sess_set_cache_size(context, size);
}
static inline int shim_set_versions(SSL_CTX *context, int lowest, int highest) {
    return SSL_CTX_set_min_proto_version(context, lowest) && SSL_CTX_set_max_proto_version(context, highest);
}
static inline long shim_set_groups(SSL_CTX *context, const char *list) {
    return SSL_CTX_set1_groups_list(context, list);
}
static inline long shim_set_signature_algorithms(SSL_CTX *context, const char *list) {
    return SSL_CTX_set1_sigalgs_list(context, list);
}
static inline long shim_set_own_signature_algorithms(SSL_CTX *context, const char *list) {
    return SSL_CTX_set1_client_sigalgs_list(context, list);
}
static inline long shim_set_server_name(SSL *ssl, const char *name) {
    return SSL_set_tlsext_host_name(ssl, name);
}
static inline int shim_negotiated_group(SSL *ssl) {
    return SSL_get_session(ssl) == NULL ? NID_undef : (int)SSL_get_negotiated_group(ssl);
}
static inline long shim_has_secure_renegotiation(SSL *ssl) { return SSL_get_secure_renegotiation_support(ssl); }
static inline int shim_peer_signature_digest(SSL *ssl) {
    int digest = NID_undef;
    SSL_get_peer_signature_nid(ssl, &digest);
    return digest;
}
static inline void shim_set_chain_limit(SSL *ssl, long bytes) { SSL_set_max_cert_list(ssl, bytes); }
static inline long shim_request_staple(SSL *ssl) {
    return SSL_set_tlsext_status_type(ssl, TLSEXT_STATUSTYPE_ocsp);
}
static inline long shim_staple(SSL *ssl, const unsigned char **bytes) {
    return SSL_get_tlsext_status_ocsp_resp(ssl, bytes);
}
static inline void shim_set_retry_read(BIO *bio, int retries) {
    BIO_clear_retry_flags(bio);
    if (retries) BIO_set_retry_read(bio);
}
