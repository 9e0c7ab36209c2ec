#include <ares.h>

// Macros in older versions of c-ares and enumerators in newer ones.
static const int shim_ares_success = ARES_SUCCESS;
static const int shim_ares_timeout = ARES_ETIMEOUT;
static const int shim_ares_not_found = ARES_ENOTFOUND;
static const int shim_ares_no_data = ARES_ENODATA;
