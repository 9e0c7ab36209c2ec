#include <expat.h>
#include <stdint.h>

// expat 2.9 deprecates XML_GetCurrentLineNumber, in favour of a function that earlier versions lack.
static inline uint64_t shim_xml_current_line(XML_Parser parser) {
#if XML_MAJOR_VERSION > 2 || (XML_MAJOR_VERSION == 2 && XML_MINOR_VERSION >= 9)
    return XML_GetCurrentLineNumber64(parser);
#else
    return XML_GetCurrentLineNumber(parser);
#endif
}
