// Comes first in every C file.
__asm__(".include \"xtensawin/opcodes.inc\"");
