// Fails a read as NFS does. While the file $FAULT holds a number N, it lets N calls of the kind
// $CALL pass, fails the next with ESTALE, and removes the file.

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(concurrency-mt-unsafe,bugprone-macro-parentheses)
static int fails(const char* kind) {
  static int passed;
  int to_pass = 0;
  FILE* file = strcmp(kind, getenv("CALL")) == 0 ? fopen(getenv("FAULT"), "r") : NULL;
  if (file == NULL) return 0;
  const int found = fscanf(file, "%d", &to_pass);
  fclose(file);
  if (found != 1 || passed++ < to_pass) return 0;
  passed = 0;
  remove(getenv("FAULT"));
  errno = ESTALE;
  return 1;
}

#define WRAP(kind, type, name, failure, parameters, arguments) \
  type name parameters {                                       \
    type(*real) parameters = NULL;                             \
    *(void**)&real = dlsym(RTLD_NEXT, #name);                  \
    return fails(kind) ? failure : real arguments;             \
  }
// NOLINTEND(concurrency-mt-unsafe,bugprone-macro-parentheses)

WRAP("open", int, open, -1, (const char* path, int flags, int mode), (path, flags, mode))
WRAP("open", int, open64, -1, (const char* path, int flags, int mode), (path, flags, mode))
WRAP("opendir", void*, opendir, NULL, (const char* path), (path))
WRAP("opendir", void*, fdopendir, NULL, (int descriptor), (descriptor))
WRAP("readdir", void*, readdir, NULL, (void* folder), (folder))
WRAP("readdir", void*, readdir64, NULL, (void* folder), (folder))
WRAP("stat", int, stat, -1, (const char* path, void* info), (path, info))
WRAP("stat", int, stat64, -1, (const char* path, void* info), (path, info))
WRAP("stat", int, fstat, -1, (int descriptor, void* info), (descriptor, info))
