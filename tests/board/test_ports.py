"""Opening and closing a port must not reset an ESP32."""

from types import SimpleNamespace

import pytest
import serial

from pcanode import ports


@pytest.mark.parametrize(
    ("system", "vendor", "steps"),
    [
        ("nt", 0x10C4, "DTR=0 RTS=0 open DTR=1 RTS=1"),
        ("nt", 0x2E8A, "open"),
        ("posix", 0x10C4, "open"),
    ],
)
def test_a_cp210x_on_windows_never_has_rts_without_dtr(monkeypatch, system, vendor, steps):
    taken = []
    for line in ("dtr", "rts"):
        setter = property(fset=lambda _, up, line=line: taken.append(f"{line.upper()}={up:d}"))
        monkeypatch.setattr(serial.Serial, line, setter)
    monkeypatch.setattr(serial.Serial, "open", lambda _: taken.append("open"))
    monkeypatch.setattr(ports, "os", SimpleNamespace(name=system))
    monkeypatch.setattr(ports, "comports", lambda: [SimpleNamespace(device="COM7", vid=vendor)])
    port = ports.open_port("com7")
    assert taken == steps.split()
    port.close()
    assert taken[-1] == "RTS=0"
