/* A static glibc would load the host's NSS plug-ins (systemd, sss, ldap), which may be built for another glibc and
 * crash. This keeps its lookups to the sources that glibc 2.34 and later have built in. */
#include <features.h>
#include <nss.h>

#if !__GLIBC_PREREQ(2, 34)
#error "build the static binaries with glibc 2.34 or later, as on Debian 12 or Ubuntu 22.04"
#endif

__attribute__((constructor)) static void use_builtin_sources(void) {
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("services", "files");
}
