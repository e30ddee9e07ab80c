"""A name server that is slow to find the store's host."""

import socket
import subprocess

from harness import eventually

HOST = "slow-store.invalid"

# Holds a lookup of HOST until the file "answer" exists. It asks no name server about any name.
RESOLVER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char* host, const char* service, const struct addrinfo* hints,
                struct addrinfo** found) {
  __typeof__(getaddrinfo)* next = dlsym(RTLD_NEXT, "getaddrinfo");
  if (host != NULL && strcmp(host, HOST) == 0) {
    close(open(FOLDER "/asked", O_CREAT | O_WRONLY, 0600));
    for (int i = 0; i < 3000 && access(FOLDER "/answer", F_OK) != 0; ++i) usleep(20000);
    host = "127.0.0.1";
  }
  struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST};
  if (hints != NULL) numeric.ai_socktype = hints->ai_socktype;
  return next(host, service, &numeric, found);
}
"""


def build_resolver(folder):
    (folder / "resolver.c").write_text(RESOLVER)
    command = ["cc", "-shared", "-fPIC", f'-DHOST="{HOST}"', f'-DFOLDER="{folder}"']
    command += ["resolver.c", "-o", "resolver.so", "-ldl"]
    subprocess.run(command, cwd=folder, check=True, timeout=60)
    return folder / "resolver.so"


def test_a_fork_does_not_wait_for_the_lookup_of_the_stores_host(folder, python):
    program = """
        bar = rankbar.Bar("work")
        wait_for("asked")
        if (child := os.fork()) == 0: os._exit(0)
        save("forked", os.waitpid(child, 0)[1] == 0)
        wait_for("never")
    """
    with socket.create_server(("127.0.0.1", 0)) as store:
        job = python(
            program,
            LD_PRELOAD=build_resolver(folder),
            TORCHELASTIC_USE_AGENT_STORE=True,
            MASTER_ADDR=HOST,
            MASTER_PORT=store.getsockname()[1],
            RANK=1,
            WORLD_SIZE=2,
        )
        try:
            eventually((folder / "asked").exists, job.describe)
            eventually(lambda: job.read("forked"), lambda: "fork() has not returned", timeout=10)
        finally:
            job.release("answer")
        store.settimeout(60)
        store.accept()[0].close()  # so the answer was used
