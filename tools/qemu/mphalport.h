// MicroPython includes this file. There is no hardware to declare.
