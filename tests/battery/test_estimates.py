"""What `deploy` and `bench` foretell, against what the firmware then does."""

import pytest

from battery.field import live, wired
from pcanode.deploy import airtime, battery
from pcanode.errors import UserError


def test_the_foretold_uplinks_airtime_and_awake_time_are_the_nodes(model, array, tmp_path):
    wiring = wired(power={"sleep": "light", "listen": 0})
    life, days = live(tmp_path, wiring, model, array[1][:576]), 4
    day = airtime.traffic(wiring, model)
    assert len(life.log) / days == pytest.approx(day.uplinks, rel=0.1)
    assert sum(entry[1] for entry in life.log) / days == pytest.approx(day.seconds, rel=0.15)
    drains = {
        drain.name: drain.seconds
        for drain in battery.drains(wiring, model, 0.011, battery.WakeTimes())
    }
    awake = drains["sampling"] + drains["commanding the modem"]
    assert (life.seconds["awake"] - 8) / days == pytest.approx(awake, rel=0.2)  # less the join


def test_the_report_names_the_largest_drain(model):
    def said(**power):
        return next(battery.report(wired(power=power), model, 0.02, battery.WakeTimes(0.05, 0.6)))

    assert "the largest drain is waking" in said()
    assert "the largest drain is light sleep" in said(sleep="light")
    assert "the largest drain is staying awake" in said(sleep="off")
    assert "the largest drain is the board's other parts" in said(board_current="1 mA")


def test_a_life_is_the_usable_capacity_over_the_mean_current():
    drains = [battery.Drain("a", 50, 86.4), battery.Drain("b", 0.05, 86_400)]
    assert battery.life_seconds(1000, drains) == pytest.approx(850 / 0.1 * 3600)


def test_a_rate_that_no_airtime_budget_carries_is_refused(model):
    with pytest.raises(UserError, match="even at SF7"):
        list(airtime.cost(wired(period="1 s"), model))
    assert "at SF12 its budget may run out" in list(airtime.cost(wired(period=60), model))[-1]
