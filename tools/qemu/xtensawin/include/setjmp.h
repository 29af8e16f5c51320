// MicroPython's exceptions use these, from windows.S.
typedef int jmp_buf[17];
int setjmp(jmp_buf) __attribute__((returns_twice));
void longjmp(jmp_buf, int) __attribute__((noreturn));
