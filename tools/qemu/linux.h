// The Linux system calls that qemu-user passes on to the host.
#pragma once

#if defined(__XTENSA__)
enum { SYS_OPENAT = 288, SYS_CLOSE = 9, SYS_READ = 12, SYS_WRITE = 13, SYS_EXIT = 118 };
#elif defined(__riscv)
enum { SYS_OPENAT = 56, SYS_CLOSE = 57, SYS_READ = 63, SYS_WRITE = 64, SYS_EXIT = 93 };
#else
enum { SYS_OPENAT = 322, SYS_CLOSE = 6, SYS_READ = 3, SYS_WRITE = 4, SYS_EXIT = 1 };
#endif

enum { STDOUT = 1, STDERR = 2, AT_FDCWD = -100 };
enum { O_RDONLY = 0, O_WRONLY = 01, O_CREAT = 0100, O_TRUNC = 01000, O_APPEND = 02000 };

// In each processor's start.S. A failure returns minus its errno.
int system_call(int number, int first, const void *second, int third, int fourth);

static inline int sys_open(const char *path, int flags) {
    return system_call(SYS_OPENAT, AT_FDCWD, path, flags, 0644);
}

static inline int sys_read(int fd, void *buffer, int size) {
    return system_call(SYS_READ, fd, buffer, size, 0);
}

static inline int sys_write(int fd, const void *buffer, int size) {
    return system_call(SYS_WRITE, fd, buffer, size, 0);
}

static inline void sys_close(int fd) {
    system_call(SYS_CLOSE, fd, 0, 0, 0);
}

static inline _Noreturn void sys_exit(int status) {
    for (;;) {
        system_call(SYS_EXIT, status, 0, 0, 0);
    }
}
