#include <ares.h>

// These are macros in older versions of c-ares and enumerators in newer ones. The constants give Swift one type.
static const int shim_ares_success = ARES_SUCCESS;
static const int shim_ares_timeout = ARES_ETIMEOUT;
static const int shim_ares_not_found = ARES_ENOTFOUND;
static const int shim_ares_no_data = ARES_ENODATA;
