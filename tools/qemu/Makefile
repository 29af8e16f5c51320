# build.sh runs this beside MicroPython's source. ARCH is one of the folders here.
BUILD = build/$(ARCH)
include micropython/py/mkenv.mk
include $(ARCH)/flags.mk
include $(TOP)/py/py.mk

export MICROPY_GIT_TAG = debian

# newlib gives only its headers. The few functions that MicroPython needs are in its own tree.
CFLAGS += $(MACHINE) -std=gnu99 -Os -DNDEBUG -fsingle-precision-constant \
	-ffunction-sections -fdata-sections -I. -I$(TOP) -I$(BUILD) -isystem /usr/include/newlib
LIBM = $(filter-out %/thumb_vfp_sqrtf.c %gamma.c,$(wildcard $(TOP)/lib/libm/*.c))
SRC_QSTR += main.c files.c extmod/modbinascii.c
SRC_C = main.c files.c extmod/modbinascii.c lib/uzlib/crc32.c \
	shared/libc/printf.c shared/libc/string0.c $(LIBM:$(TOP)/%=%)
OBJ = $(PY_CORE_O) $(SRC_C:%.c=$(BUILD)/%.o)
ASSEMBLY = $(wildcard $(ARCH)/*.S)

$(ARCH).elf: $(OBJ) $(ASSEMBLY) link.ld
	$(CC) $(LDFLAGS) -nostdlib -static -T link.ld -Wl,--gc-sections,--no-warn-rwx-segments \
		-o $@ $(ASSEMBLY) $(OBJ) -lgcc

# Or gcc would turn the loop in memset into a call of memset.
$(BUILD)/shared/libc/string0.o: CFLAGS += -fno-builtin

include $(TOP)/py/mkrules.mk
