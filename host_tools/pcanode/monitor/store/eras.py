"""Which of the settings that the computer's clock has had is the right one.

A node that runs through two eras of that clock measures one against the other. Among the eras
that are tied together so, one setting is believed, and the others are corrected to it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from pcanode.monitor.store.clock import slack

# A computer without a battery clock is set within minutes of its start, and a mistake is undone
# about as soon. So a setting counts once it has held for longer than that.
_ESTABLISHED_S = 3600.0

Comparisons = Mapping[tuple[int, int], float]  # how far the later era's clock is ahead


@dataclass
class Era:
    """A row of the table `eras`."""

    id: int
    began: float
    ended: float
    watched: float = 0.0
    step: float | None = None
    synchronised: bool | None = None
    correction: float = 0.0
    uncertain: bool = False


@dataclass(eq=False)
class _Setting:
    """Eras whose clocks agree."""

    ahead: float  # of the group's first era
    until: float  # by the clock of the group's first era
    held: float = 0.0
    synchronised: bool = False
    eras: list[Era] = field(default_factory=list)

    def admits(self, era: Era, ahead: float) -> bool:
        free_since = self.until
        if era.step is not None and self.eras[-1].id == era.id - 1:
            free_since -= self.eras[-1].watched  # a step may only undo the last era's drift
        return abs(ahead - self.ahead) <= 2 * slack(era.began - ahead - free_since)

    def overrules(self, other: "_Setting") -> bool:
        if self.synchronised != other.synchronised:
            return self.synchronised
        # Clocks lose time while the power is off, so one that was put back has more to prove.
        needed = _ESTABLISHED_S if self.ahead > other.ahead else other.held
        return other.held < _ESTABLISHED_S or self.held >= needed

    def rivals(self, believed: "_Setting", is_latest: bool) -> bool:
        """Whether it may yet prove to be the right one."""
        if self.held < _ESTABLISHED_S:
            return is_latest and self.ahead > believed.ahead
        return is_latest or self.held > believed.held


def judge(eras: Sequence[Era], comparisons: Comparisons) -> None:
    """Set each era's `correction` and `uncertain`. They come in order, with consecutive ids."""
    by_id = {era.id: era for era in eras}
    has_ntp = any(era.synchronised for era in eras)
    for group in _groups(eras, comparisons):
        settings, believed, latest = _weigh([(by_id[n], group[n]) for n in sorted(group)])
        others = [setting for setting in settings if setting is not believed]
        vouched = believed.synchronised and not any(other.synchronised for other in others)
        disputed = any(other.rivals(believed, other is latest) for other in others)
        following = by_id.get(max(group) + 1)
        set_after = bool(following and (following.step or 0) > 2 * slack(believed.held))
        for setting in settings:
            for era in setting.eras:
                moved = setting is not believed
                unset = has_ntp and era.synchronised == 0
                unproved = not believed.synchronised and (set_after or unset)
                era.correction = believed.ahead - group[era.id] if moved else 0.0
                era.uncertain = not vouched and (moved or disputed or unproved)


def _groups(eras: Sequence[Era], comparisons: Comparisons) -> Iterator[dict[int, float]]:
    """The eras that are tied together: by id, how far ahead of the first each one's clock is."""
    # A step forward could also be a pause of the whole computer, unless NTP has just answered.
    steps = {
        (before.id, after.id): after.step
        for before, after in pairwise(eras)
        if after.step and (after.step < 0 or (after.synchronised and not before.synchronised))
    }
    links = defaultdict[int, dict[int, float]](dict)
    for (earlier, later), ahead in {**steps, **comparisons}.items():
        links[earlier][later], links[later][earlier] = ahead, -ahead
    placed: set[int] = set()
    for era in eras:
        if era.id not in placed:
            group, reached = {era.id: 0.0}, [era.id]
            for number in reached:
                for other in links[number].keys() - group.keys():
                    group[other] = group[number] + links[number][other]
                    reached.append(other)
            placed.update(group)
            yield group


def _weigh(group: Sequence[tuple[Era, float]]) -> tuple[list[_Setting], _Setting, _Setting]:
    """The group's settings, the one to believe, and the latest."""
    believed = latest = _Setting(0.0, group[0][0].began)
    settings = [latest]
    for era, ahead in group:
        agreeing = (s for s in (believed, *settings) if not s.eras or s.admits(era, ahead))
        setting = next(agreeing, None) or _Setting(ahead, era.began - ahead)
        since = setting.until if setting is latest else era.began - ahead
        setting.held += max(era.ended - ahead - since, 0)
        setting.ahead, setting.until = ahead, max(setting.until, era.ended - ahead)
        setting.synchronised |= bool(era.synchronised)
        setting.eras.append(era)
        settings += [] if setting in settings else [setting]
        latest = setting
        believed = setting if setting.overrules(believed) else believed
    return settings, believed, latest
