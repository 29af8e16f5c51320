"""The official ESP32 image under Espressif's QEMU. It has real heaps, but no radio and no ADC."""

import socket
import subprocess
from pathlib import PurePosixPath

from pcanode.simulation import runtimes

BOOTLOADER_OFFSET, FILE_SYSTEM_OFFSET = 0x1000, 2 << 20

# MicroPython's own littlefs, on the Unix port. Writes to the emulated flash take minutes.
MAKE_FILE_SYSTEM = """
import vfs

class Flash:
    content = bytearray(b"\\xff" * (2 << 20))
    def readblocks(self, block, buffer, offset=0):
        start = 4096 * block + offset
        buffer[:] = self.content[start : start + len(buffer)]
    def writeblocks(self, block, buffer, offset=0):
        start = 4096 * block + offset
        self.content[start : start + len(buffer)] = buffer
    def ioctl(self, operation, _):
        return {4: 512, 5: 4096}.get(operation, 0)

vfs.VfsLfs2.mkfs(Flash())
system = vfs.VfsLfs2(Flash())
for directory in DIRECTORIES:
    system.mkdir(directory)
for index, path in enumerate(PATHS):
    with open(str(index), "rb") as source, system.open(path, "wb") as target:
        target.write(source.read())
with open("littlefs.bin", "wb") as file:
    file.write(Flash.content)
"""


def make_file_system(files, directory):
    for index, content in enumerate(files.values()):
        (directory / str(index)).write_bytes(content)
    parents = {str(parent) for path in files for parent in PurePosixPath(path).parents}
    script = f"DIRECTORIES, PATHS = {sorted(parents - {'.'})}, {list(files)}{MAKE_FILE_SYSTEM}"
    runtimes.unix().run({}, script, directory)
    return (directory / "littlefs.bin").read_bytes()


class EmulatedEsp32:
    """A board with a fresh `image` and `files` by path, which mpremote reaches at `port`."""

    def __init__(self, qemu, image, directory, files):
        flash = directory / "flash.bin"
        content = b"\xff" * BOOTLOADER_OFFSET + image.read_bytes()
        content = content.ljust(FILE_SYSTEM_OFFSET, b"\xff")
        flash.write_bytes(content + make_file_system(files, directory))
        with socket.create_server(("127.0.0.1", 0)) as server:
            address = server.getsockname()
            self.port = f"socket://127.0.0.1:{address[1]}"
            options = {
                "-machine": "esp32",
                "-icount": "shift=2",
                "-display": "none",
                "-monitor": "none",
                "-nic": "none",
                "-drive": f"file={flash},if=mtd,format=raw",
                "-chardev": f"socket,id=uart,fd={server.fileno()},server=on,wait=on,nodelay=on",
                "-serial": "chardev:uart",
            }
            self._process = subprocess.Popen(
                [qemu, *(word for option in options.items() for word in option)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[server.fileno()],
            )
        with socket.create_connection(address, timeout=60) as uart:
            output = b""
            while not output.endswith(b">>> "):
                output += uart.recv(4096)

    def close(self):
        self._process.kill()
        self._process.wait()
