// Preloaded by test_store.py: a mount that lacks what ODD_MOUNT names, "locks" or "renames".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int lacks(const char* what) { return strcmp(getenv("ODD_MOUNT"), what) == 0; }

int rename(const char* from, const char* to) {
  if (lacks("renames") && strstr(from, ".writing")) return errno = ENOSYS, -1;
  return ((__typeof__(&rename))dlsym(RTLD_NEXT, "rename"))(from, to);
}

int fcntl(int file, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (lacks("locks") && command == F_OFD_SETLK) return errno = ENOLCK, -1;
  return ((__typeof__(&fcntl))dlsym(RTLD_NEXT, "fcntl"))(file, command, argument);
}
