// OpenSSL's headers, and functions for the macros that Swift cannot import.
#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/provider.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "keys.h"
#include "tls.h"
#include "validation.h"

static inline void shim_free(void *memory) { OPENSSL_free(memory); }
static inline int shim_error_reason(unsigned long error) { return ERR_GET_REASON(error); }
static inline long shim_bio_contents(BIO *bio, char **bytes) { return BIO_get_mem_data(bio, bytes); }
static inline EVP_PKEY *shim_generate_ec(const char *curve) { return EVP_EC_gen(curve); }
static inline EVP_PKEY *shim_generate_rsa(unsigned bits) { return EVP_RSA_gen(bits); }
static inline EVP_PKEY *shim_generate_named(const char *name) { return EVP_PKEY_Q_keygen(NULL, NULL, name); }
