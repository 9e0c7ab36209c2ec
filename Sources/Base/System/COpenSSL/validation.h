// Macros for path validation, revocation and Certificate Transparency.
#include <openssl/ocsp.h>
#include <openssl/x509v3.h>

// Frees what X509V3_get_d2i returned for an extension that is defined by an ASN.1 template.
static inline void shim_extension_free(int nid, void *value) {
    const X509V3_EXT_METHOD *method = X509V3_EXT_get_nid(nid);
    if (method != NULL && method->it != NULL) ASN1_item_free(value, ASN1_ITEM_ptr(method->it));
}
