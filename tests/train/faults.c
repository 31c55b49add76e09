// Preloaded by test_store.py. Once armed, it counts the calls that change files, and from a chosen
// one on either kills the process or reports a full disk. A write gets half of its bytes out first.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

char calls[1000];
static int count, fail_at = -1, kills;

void arm(int call, int kill) { fail_at = call, kills = kill; }

static int fails(char kind) {
  if (fail_at < 0) return 0;
  calls[count] = kind;
  if (count++ < fail_at) return 0;
  if (kills) raise(SIGKILL);
  errno = ENOSPC;
  return kind != 'u';  // Removing works on a full disk.
}

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

ssize_t write(int file, const void* bytes, size_t size) {
  if (file > 2 && count == fail_at) REAL(write)(file, bytes, size / 2);
  return file > 2 && fails('w') ? -1 : REAL(write)(file, bytes, size);
}
int fsync(int file) { return fails('s') ? -1 : REAL(fsync)(file); }
int rename(const char* from, const char* to) { return fails('r') ? -1 : REAL(rename)(from, to); }
int mkdir(const char* path, mode_t mode) { return fails('d') ? -1 : REAL(mkdir)(path, mode); }
int symlink(const char* to, const char* at) { return fails('l') ? -1 : REAL(symlink)(to, at); }
int remove(const char* path) { return fails('u') ? -1 : REAL(remove)(path); }
int unlinkat(int at, const char* path, int flags) {
  return fails('u') ? -1 : REAL(unlinkat)(at, path, flags);
}
