#include <dlfcn.h>
#include <stdbool.h>
#if __has_include(<postgresql/libpq-fe.h>)
#include <postgresql/libpq-fe.h>
#else
#include <libpq-fe.h>
#endif

// libpq is loaded on demand, so that it and the twenty libraries behind it stay out of the key agent, the
// proxy and any gateway without a database.
#define LIBPQ_FUNCTIONS(X) \
    X(PQclear) X(PQconnectdbParams) X(PQconninfoFree) X(PQconninfoParse) X(PQconsumeInput) X(PQerrorMessage) \
    X(PQfinish) X(PQftype) X(PQgetisnull) X(PQgetlength) X(PQgetResult) X(PQgetvalue) X(PQisBusy) \
    X(PQnfields) X(PQntuples) X(PQresultErrorMessage) X(PQresultStatus) X(PQsendQueryParams) X(PQsocket) \
    X(PQsetNoticeProcessor) X(PQstatus) X(PQconnectStartParams) X(PQconninfo) X(PQresultErrorField) \
    X(PQsendQuery)

typedef struct {
#define LIBPQ_DECLARE(name) __typeof__(name) *name;
    LIBPQ_FUNCTIONS(LIBPQ_DECLARE)
} LibPQ;

static inline bool shim_load_libpq(LibPQ *functions) {
    void *library = dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
    if (!library) return false;
#define LIBPQ_FIND(name) if (!(functions->name = dlsym(library, #name))) return false;
    LIBPQ_FUNCTIONS(LIBPQ_FIND)
    return true;
}
