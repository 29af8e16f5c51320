# Debian's only Xtensa compiler is for the ESP8266, which has no register windows. It emits windowed
# code when asked, but its assembler needs opcodes.inc, and its libgcc needs arithmetic.S.
CROSS_COMPILE = xtensa-lx106-elf-
MACHINE = -mabi=windowed -D__IEEE_LITTLE_ENDIAN -Ixtensawin/include -include opcodes.h
MACHINE += -Wa,--abi-call0 # only a label, which the linker compares with libgcc's

CALL0_ROUTINES = __divsf3 __fixsfsi __eqsf2 __nesf2 __ltsf2 __lesf2 __gtsf2 __gesf2 __unordsf2
LDFLAGS = -DCALL0_ROUTINES="$(CALL0_ROUTINES)" $(CALL0_ROUTINES:%=-Wl,--wrap=%) -Wl,--no-relax
