CROSS_COMPILE = riscv64-unknown-elf-
MACHINE = -march=rv32imc -mabi=ilp32

# Debian has a libgcc for rv32im, and none for rv32imc. Relaxed code would need gp to be set.
LDFLAGS = -march=rv32im -mabi=ilp32 -Wl,--no-relax
