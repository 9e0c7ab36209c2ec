#include <sqlite3.h>

// These wrap a variadic function and a cast, neither of which Swift imports.
static inline int shim_set_option(sqlite3 *database, int option, int value) {
    return sqlite3_db_config(database, option, value, (int *)0);
}

static inline sqlite3_destructor_type shim_copy_value(void) { return SQLITE_TRANSIENT; }
