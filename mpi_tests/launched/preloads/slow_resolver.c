// Holds a lookup of slow-store.invalid until the file "answer" exists, and makes the file "asked"
// when it begins. It asks no name server about any name.

#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved
int getaddrinfo(const char* host, const char* service, const struct addrinfo* hints,
                struct addrinfo** found) {
  int (*next)(const char*, const char*, const struct addrinfo*, struct addrinfo**) = NULL;
  *(void**)&next = dlsym(RTLD_NEXT, "getaddrinfo");
  if (host != NULL && strcmp(host, "slow-store.invalid") == 0) {
    close(creat("asked", 0600));
    for (int i = 0; i < 30000 && access("answer", F_OK) != 0; ++i) usleep(20000);
    host = "127.0.0.1";
  }
  struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST};
  if (hints != NULL) numeric.ai_socktype = hints->ai_socktype;
  return next(host, service, &numeric, found);
}
