// The host's files, for open() and import.
#include <string.h>

#include "py/builtin.h"
#include "py/lexer.h"
#include "py/mperrno.h"
#include "py/runtime.h"
#include "py/stream.h"

#include "linux.h"

typedef struct {
    mp_obj_base_t base;
    int fd; // -1 once closed
} file_t;

static int checked(int result) {
    if (result < 0) {
        mp_raise_OSError(-result);
    }
    return result;
}

static mp_uint_t file_read(mp_obj_t self, void *buffer, mp_uint_t size, int *error) {
    file_t *file = MP_OBJ_TO_PTR(self);
    return checked(sys_read(file->fd, buffer, size));
}

static mp_uint_t file_write(mp_obj_t self, const void *buffer, mp_uint_t size, int *error) {
    file_t *file = MP_OBJ_TO_PTR(self);
    return checked(sys_write(file->fd, buffer, size));
}

static mp_uint_t file_ioctl(mp_obj_t self, mp_uint_t request, uintptr_t argument, int *error) {
    file_t *file = MP_OBJ_TO_PTR(self);
    if (request == MP_STREAM_CLOSE) {
        sys_close(file->fd);
        file->fd = -1;
    } else if (request != MP_STREAM_FLUSH) { // nothing is buffered
        mp_raise_OSError(MP_EINVAL);
    }
    return 0;
}

static const mp_stream_p_t file_stream = {.read = file_read, .write = file_write, .ioctl = file_ioctl};

static const mp_rom_map_elem_t file_method_table[] = {
    {MP_ROM_QSTR(MP_QSTR_read), MP_ROM_PTR(&mp_stream_read_obj)},
    {MP_ROM_QSTR(MP_QSTR_readinto), MP_ROM_PTR(&mp_stream_readinto_obj)},
    {MP_ROM_QSTR(MP_QSTR_write), MP_ROM_PTR(&mp_stream_write_obj)},
    {MP_ROM_QSTR(MP_QSTR_flush), MP_ROM_PTR(&mp_stream_flush_obj)},
    {MP_ROM_QSTR(MP_QSTR_close), MP_ROM_PTR(&mp_stream_close_obj)},
    {MP_ROM_QSTR(MP_QSTR___enter__), MP_ROM_PTR(&mp_identity_obj)},
    {MP_ROM_QSTR(MP_QSTR___exit__), MP_ROM_PTR(&mp_stream___exit___obj)},
};
static MP_DEFINE_CONST_DICT(file_methods, file_method_table);

static MP_DEFINE_CONST_OBJ_TYPE(
    file_type, MP_QSTR_FileIO, MP_TYPE_FLAG_NONE, protocol, &file_stream, locals_dict, &file_methods);

static mp_obj_t open_file(const char *path, int flags) {
    file_t *file = mp_obj_malloc(file_t, &file_type);
    file->fd = checked(sys_open(path, flags));
    return MP_OBJ_FROM_PTR(file);
}

mp_obj_t mp_builtin_open(size_t count, const mp_obj_t *arguments, mp_map_t *keywords) {
    const char *path = mp_obj_str_get_str(arguments[0]);
    const char *mode = count > 1 ? mp_obj_str_get_str(arguments[1]) : "r";
    if (strcmp(mode, "rb") == 0) {
        return open_file(path, O_RDONLY);
    }
    if (strcmp(mode, "wb") == 0) {
        return open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
    }
    if (strcmp(mode, "ab") == 0) {
        return open_file(path, O_WRONLY | O_CREAT | O_APPEND);
    }
    mp_raise_ValueError(MP_ERROR_TEXT("the mode must be rb, wb or ab"));
}
MP_DEFINE_CONST_FUN_OBJ_KW(mp_builtin_open_obj, 1, mp_builtin_open);

// A folder opens but cannot be read. That spares us struct stat, which each processor lays out anew.
mp_import_stat_t mp_import_stat(const char *path) {
    int fd = sys_open(path, O_RDONLY);
    if (fd < 0) {
        return MP_IMPORT_STAT_NO_EXIST;
    }
    char first;
    bool is_folder = sys_read(fd, &first, 1) == -MP_EISDIR;
    sys_close(fd);
    return is_folder ? MP_IMPORT_STAT_DIR : MP_IMPORT_STAT_FILE;
}

void mp_reader_new_file(mp_reader_t *reader, qstr path) {
    mp_obj_t file = open_file(qstr_str(path), O_RDONLY);
    mp_obj_t contents = mp_call_function_1(MP_OBJ_FROM_PTR(&mp_stream_read_obj), file);
    mp_stream_close(file);
    size_t size;
    const char *bytes = mp_obj_str_get_data(contents, &size);
    mp_reader_new_mem(reader, (const byte *)bytes, size, 0);
}

mp_lexer_t *mp_lexer_new_from_file(qstr path) {
    mp_reader_t reader;
    mp_reader_new_file(&reader, path);
    return mp_lexer_new(path, reader);
}
