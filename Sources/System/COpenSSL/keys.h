// Macros for key files and ciphers.
#include <openssl/pkcs12.h>
