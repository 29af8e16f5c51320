CROSS_COMPILE = arm-none-eabi-
MACHINE = -mthumb -mcpu=cortex-m33 -mfloat-abi=softfp -mfpu=fpv5-sp-d16
LDFLAGS = $(MACHINE)
