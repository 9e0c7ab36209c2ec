// Macros for path validation, revocation and Certificate Transparency.
#include <openssl/ct.h>
#include <openssl/ocsp.h>
