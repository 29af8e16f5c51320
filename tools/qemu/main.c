// Runs the script that the command line names, and exits with 1 if it raises an exception.
#include <string.h>

#include "py/compile.h"
#include "py/gc.h"
#include "py/mphal.h"
#include "py/persistentcode.h"
#include "py/runtime.h"
#include "py/stackctrl.h"

#include "linux.h"

#define STACK_BYTES (15 * 1024) // what an ESP32 allows its interpreter

static char heap[16 << 20];
static char **stack_top;

// On pages of its own: qemu translates a page again whenever it is written to.
static char native_code[1 << 20] __attribute__((aligned(4096)));
static size_t native_code_used;

// Moves code out of the heap, as an ESP32 moves it to its instruction RAM.
void *commit_native_code(void *code, size_t size, void *relocations) {
    if (size > sizeof native_code - native_code_used) {
        m_malloc_fail(size);
    }
    char *place = native_code + native_code_used;
    native_code_used += (size + 3) & ~3;
    if (relocations) {
        mp_native_relocate(relocations, code, (uintptr_t)place);
    }
    return memcpy(place, code, size);
}

mp_uint_t mp_hal_stdout_tx_strn(const char *text, size_t size) {
    return sys_write(STDOUT, text, size);
}

void mp_hal_stdout_tx_strn_cooked(const char *text, size_t size) {
    mp_hal_stdout_tx_strn(text, size);
}

static void write_error(void *unused, const char *text, size_t size) {
    sys_write(STDERR, text, size);
}

static const mp_print_t standard_error = {NULL, write_error};

void abort(void) {
    mp_print_str(&standard_error, "MicroPython aborted\n");
    sys_exit(2);
}

void nlr_jump_fail(void *exception) {
    abort();
}

static MP_NOINLINE void mark_stack(void) {
    void *bottom;
    gc_collect_root(&bottom, (void **)stack_top - &bottom);
}

void gc_collect(void) {
    __builtin_unwind_init(); // saves the registers on the stack, where mark_stack finds them
    gc_collect_start();
    mark_stack();
    gc_collect_end();
}

static int exit_status(mp_obj_t exception) {
    if (!mp_obj_exception_match(exception, MP_OBJ_FROM_PTR(&mp_type_SystemExit))) {
        mp_obj_print_exception(&standard_error, exception);
        return 1;
    }
    mp_obj_t value = mp_obj_exception_get_value(exception);
    return mp_obj_is_small_int(value) ? MP_OBJ_SMALL_INT_VALUE(value) : value != mp_const_none;
}

static MP_NOINLINE int run(const char *path) {
    nlr_buf_t handler;
    if (nlr_push(&handler)) {
        return exit_status(MP_OBJ_FROM_PTR(handler.ret_val));
    }
    qstr name = qstr_from_str(path);
    mp_parse_tree_t tree = mp_parse(mp_lexer_new_from_file(name), MP_PARSE_FILE_INPUT);
    mp_call_function_0(mp_compile(&tree, name, false));
    nlr_pop();
    return 0;
}

// _start passes the stack as Linux left it: argc, then argv.
void start_micropython(char **stack) {
    if ((int)stack[0] != 2) {
        mp_print_str(&standard_error, "name one script to run\n");
        sys_exit(2);
    }
    stack_top = stack;
    mp_stack_set_top(stack);
    mp_stack_set_limit(STACK_BYTES);
    gc_init(heap, heap + sizeof heap);
    mp_init();
    sys_exit(run(stack[2]));
}
