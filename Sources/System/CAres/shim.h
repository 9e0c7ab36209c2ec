#include <ares.h>

// Macros in older versions of c-ares and enumerators in newer ones.
static const int shim_ares_success = ARES_SUCCESS;
static const int shim_ares_timeout = ARES_ETIMEOUT;
