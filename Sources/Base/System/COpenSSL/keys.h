// Macros for key files and ciphers.
#include <malloc.h>
#include <openssl/pkcs12.h>
#include <string.h>

static inline void shim_free_safes(STACK_OF(PKCS7) *safes) { sk_PKCS7_pop_free(safes, PKCS7_free); }
static inline void shim_free_bags(STACK_OF(PKCS12_SAFEBAG) *bags) {
    sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
}

static inline int shim_request_alternative_names(X509_REQ *request, GENERAL_NAMES *names) {
    STACK_OF(X509_EXTENSION) *extensions = NULL;
    int added = X509V3_add1_i2d(&extensions, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT) == 1 &&
                X509_REQ_add_extensions(request, extensions) == 1;
    sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
    return added;
}

// Copies a SubjectPublicKeyInfo's algorithm and bits, without decoding the key.
static inline int shim_copy_key_info(X509_PUBKEY *target, const X509_PUBKEY *source) {
    const unsigned char *bits;
    int count;
    X509_ALGOR *algorithm, *target_algorithm;
    X509_PUBKEY_get0_param(NULL, &bits, &count, &algorithm, source);
    X509_PUBKEY_get0_param(NULL, NULL, NULL, &target_algorithm, target);
    unsigned char *copy = OPENSSL_memdup(bits, count);
    if (copy == NULL || !X509_PUBKEY_set0_param(target, OBJ_nid2obj(NID_undef), V_ASN1_UNDEF, NULL, copy, count)) {
        OPENSSL_free(copy);
        return 0;
    }
    return X509_ALGOR_copy(target_algorithm, algorithm);
}

// OpenSSL's decoders free their copies of a key without clearing them. These replacements for free and
// realloc clear all memory that OpenSSL gives back.
static inline void shim_wiping_free(void *memory, const char *file, int line) {
    if (memory != NULL) OPENSSL_cleanse(memory, malloc_usable_size(memory));
    free(memory);
}

static inline void *shim_wiping_realloc(void *memory, size_t size, const char *file, int line) {
    size_t held = memory == NULL ? 0 : malloc_usable_size(memory);
    void *moved = size == 0 ? NULL : malloc(size);
    if (moved == NULL && size != 0) return NULL;
    if (moved != NULL && held != 0) memcpy(moved, memory, held < size ? held : size);
    shim_wiping_free(memory, file, line);
    return moved;
}

// Installs the replacements. This works only before OpenSSL's first allocation.
static inline void shim_wipe_freed_memory(void) {
    CRYPTO_set_mem_functions(NULL, shim_wiping_realloc, shim_wiping_free);
}
