#include <memobj/version.h>

#define QUOTE(text) #text
#define DOTTED(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *mo_version(void) {
    return DOTTED(MO_VERSION_MAJOR, MO_VERSION_MINOR, MO_VERSION_PATCH);
}
