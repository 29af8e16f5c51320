"""Hands out a board's pins, each once and only for what it can do."""

from collections.abc import Iterable

from pcanode.profile.chips import Board
from pcanode.profile.section import Section


class Pins:
    def __init__(self, board: Board, uses_wifi: bool) -> None:
        self.board = board
        self._uses_wifi = uses_wifi
        self._users: dict[int, str] = {}

    def output(self, section: Section, key: str) -> int:
        return self._take(section, key, getattr(section, key), drives=True)

    def input(self, section: Section, key: str) -> int:
        return self._take(section, key, getattr(section, key), drives=False)

    def outputs(self, section: Section, key: str) -> tuple[int, ...]:
        return tuple(self._take(section, key, pin, drives=True) for pin in getattr(section, key))

    def analog(self, section: Section, key: str) -> tuple[int, ...]:
        board, given = self.board, getattr(section, key)
        numbers = given if isinstance(given, tuple) else (given,)
        pins = tuple(self._take(section, key, pin, drives=False) for pin in numbers)
        usable = f"use {listed(board.adc)}"
        for pin in pins:
            if pin in board.adc2 and self._uses_wifi:
                raise section.error(key, f"has {pin}, on ADC2, which fails with Wi-Fi; {usable}")
            if pin not in board.adc + board.adc2:
                raise section.error(key, f"has {pin}, no ADC pin on {board.name}; {usable}")
        return pins

    def require(self, section: Section, key: str, allowed: Iterable[int]) -> None:
        """For the peripherals that only some pins can reach."""
        usable = [number for number in allowed if number in self.board.pins]
        if (pin := getattr(section, key)) not in usable:
            raise section.error(key, f"cannot be {pin} on {self.board.name}; use {listed(usable)}")

    def _take(self, section: Section, key: str, pin: int, drives: bool) -> int:
        board = self.board
        if not board.pins:
            raise section.error(key, f"names a pin, and {board.name} has none; remove it")
        if pin not in board.pins:
            problem = f"has {pin}, which is no free GPIO on {board.name}"
            raise section.error(key, f"{problem}; use {listed(board.pins)}")
        if drives and pin in board.input_only:
            raise section.error(key, f"has {pin}, an input only; use a pin below 34")
        if pin in self._users:
            raise section.error(key, f"has {pin}, and so has {self._users[pin]}; move one")
        self._users[pin] = key
        return pin


def listed(pins: Iterable[int]) -> str:
    """Like 0-22, 26, 28."""
    runs: list[list[int]] = []
    for pin in sorted(pins):
        if runs and runs[-1][-1] == pin - 1:
            runs[-1].append(pin)
        else:
            runs.append([pin])
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
