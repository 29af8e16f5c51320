"""Seeed's Wio-E5 (LoRa-E5) with its AT firmware. Each method is a generator that never blocks."""

from binascii import hexlify

from machine import UART, Pin
from micropython import const

from node.clock import clock
from node.links import LinkError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

_BAUD = const(9600)
_WAKE = b"\xff\xff\xff\xff"  # in its lowest power mode it loses the first bytes
_ANSWER_MS = const(2000)  # the longest command alone takes half a second
_JOIN_MS = const(20_000)
_QUIET_MS = const(20)  # an answer may have several lines
_REFUSAL_MS = const(60)  # a refusal may follow "Start"


class Modem:
    def __init__(self, uart: int, tx: int, rx: int) -> None:
        self._port = UART(uart, _BAUD, tx=Pin(tx), rx=Pin(rx), txbuf=600, rxbuf=512)

    def configure(
        self, region: str, channels: str, keys: tuple[str, str, str]
    ) -> Generator[None, None, None]:
        dev_eui, join_eui, app_key = keys
        for name, value in (
            ("MODE", "LWOTAA"),
            ("DR", region),
            ("CH", channels and "NUM," + channels),
            ("ADR", "ON"),
            ("ID", 'DevEui,"%s"' % dev_eui),
            ("ID", 'AppEui,"%s"' % join_eui),
            ("KEY", 'APPKEY,"%s"' % app_key),
            ("LOWPOWER", "AUTOON"),
        ):
            if value:
                yield from self._command(name, "=" + value)

    def join(self) -> Generator[None, None, bool]:
        answer = yield from self._ask("AT+JOIN=FORCE", b"+JOIN: Done", _JOIN_MS)
        return b"+JOIN: NetID" in answer

    def data_rate(self) -> Generator[None, None, tuple[int, int]]:
        """The most bytes that an uplink may have now, and its spreading factor."""
        limit = _number_after(b"LEN, ", (yield from self._command("LW", "=LEN")))
        # Under ADR it lists two rates, and the one in use comes first. FSK has no factor.
        return limit, _number_after(b" SF", (yield from self._command("DR"))) or 7

    def send(self, port: int, payload: bytes) -> Generator[None, None, tuple[str, int]]:
        """Gives "sent", "unjoined", "long", or "wait" with the milliseconds if the modem says them.

        It does not wait for the receive windows: the modem sees to those while the board sleeps.
        """
        yield from self._command("PORT", "=%d" % port)
        command = "AT+MSGHEX" + ('="%s"' % hexlify(payload).decode() if payload else "")
        answer = yield from self._ask(command, b"+MSGHEX: ", _ANSWER_MS, _REFUSAL_MS)
        if b"join network first" in answer:
            return "unjoined", 0
        if b"Length error" in answer or b"DR error" in answer:
            return "long", 0
        if b"No band" in answer or b"No free channel" in answer or b"is busy" in answer:
            return "wait", _number_after(b"No band in ", answer)
        if b"+MSGHEX: Start" not in answer:
            raise _failure("MSGHEX", answer)
        return "sent", 0

    def _command(self, name: str, argument: str = "") -> Generator[None, None, bytes]:
        echo = b"+" + name.encode() + b": "
        for _ in range(2):  # noise on the line, as from a board that wakes, spoils one command
            answer = yield from self._ask("AT+" + name + argument, echo, _ANSWER_MS)
            if echo in answer and b"ERROR" not in answer:
                return answer
        raise _failure(name, answer)

    def _ask(
        self, command: str, awaited: bytes, timeout_ms: int, quiet_ms: int = _QUIET_MS
    ) -> Generator[None, None, bytes]:
        port, answer = self._port, b""
        port.read(port.any())  # what it said while nobody listened
        port.write(_WAKE + command.encode() + b"\r\n")
        asked = heard = clock.now()
        while clock.since(asked) < timeout_ms:
            yield
            if port.any():
                answer, heard = answer + port.read(port.any()), clock.now()  # type: ignore[operator]
            elif (awaited in answer or b"ERROR" in answer) and clock.since(heard) >= quiet_ms:
                break
        return answer


def _failure(name: str, answer: bytes) -> LinkError:
    """The answer stays out of it, since it may hold the key."""
    if b"+" in answer:
        return LinkError("the modem refuses AT+%s: it must have the Wio-E5's AT firmware" % name)
    return LinkError("the modem does not answer: check its power, and that tx goes to its RX")


def _number_after(text: bytes, answer: bytes) -> int:
    number = 0
    for digit in answer.partition(text)[2]:
        if not 48 <= digit <= 57:
            break
        number = 10 * number + digit - 48
    return number
