/* Preload this to make any OpenSSL program write its secrets to $SSLKEYLOGFILE. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void append(const void *ssl, const char *line) {
    FILE *log = fopen(getenv("SSLKEYLOGFILE"), "a");
    if (log) {
        fprintf(log, "%s\n", line);
        fclose(log);
    }
}

void *SSL_new(void *context) {
    void (*set_callback)(void *, void *) = dlsym(RTLD_NEXT, "SSL_CTX_set_keylog_callback");
    void *(*original)(void *) = dlsym(RTLD_NEXT, "SSL_new");
    if (getenv("SSLKEYLOGFILE"))
        set_callback(context, append);
    return original(context);
}
