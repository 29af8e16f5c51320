import re
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import pcanode
from arrays import mixed_array
from arrays import pcanode as run_pcanode
from pcanode import alarms
from pcanode.evaluation import Evaluation, evaluate, wording
from pcanode.evaluation.healthy import run_healthy
from pcanode.simulation import Simulator

NAMES = ["<script>alert(1)</script>", "$a_b$", "c", "d", "e", "f"]


@pytest.fixture(scope="module")
def table():
    return mixed_array(0, 7000, 6, 1)


@pytest.fixture(scope="module")
def model(table):
    return pcanode.fit(table[:2000], channels=NAMES)


def test_a_healthy_log_is_quiet_and_small_faults_are_seen(model, table):
    evaluation = evaluate(model, np.array_split(table[2000:], 3))
    assert evaluation.healthy.samples == 5000
    assert evaluation.healthy.episodes == 0
    assert evaluation.healthy.q_flagged == pytest.approx(0.01, abs=0.007)
    results = {fault.name: found for fault, found in evaluation.sensitivity.items()}
    assert all(result.seen for found in results.values() for result in found)
    assert all(result.named >= 16 for result in results["offset"] + results["missing"])
    measured = np.array([result.size for result in results["offset"]])
    assert 0.5 < np.median(measured / alarms.smallest_faults(model)) < 1.5


def test_trials_leave_no_trace_in_one_another(table):
    """Many faults in one run would leave too few channels to judge by."""
    wander = 0.3 * np.sin(np.arange(7000)[:, None] / [90, 130, 170, 210, 60, 110])
    model = pcanode.fit((table + wander)[:4000])
    assert model.is_tracking
    evaluation = evaluate(model, [(table + wander)[4000:]])
    noise = next(found for fault, found in evaluation.sensitivity.items() if fault.name == "noise")
    assert all(result.seen and result.size < 3 for result in noise)  # by the receiver's test
    assert np.median([result.size for result in noise]) < 2
    drift = next(found for fault, found in evaluation.sensitivity.items() if fault.name == "drift")
    assert all(result.seen for result in drift)  # which only the receiver can find


def test_it_says_what_it_cannot_see(table):
    table = table[:3000].copy()
    table[:, 2] = 1.0
    evaluation = evaluate(pcanode.fit(table[:1000]), [table[1000:]])
    assert "Cannot reliably see stuck on c2." in wording.findings(evaluation)


def test_a_short_log_gets_no_injected_faults(model, table):
    evaluation = evaluate(model, [table[:100]])
    assert not evaluation.sensitivity
    assert any(line.startswith("Not tried: offset") for line in wording.findings(evaluation))


def test_time_under_a_stale_model_is_told(model, table):
    moved = table[2000:] + 3 * np.outer(np.arange(5000) >= 500, np.cos(2.4 * np.arange(6)))
    healthy = run_healthy(Simulator(model), [moved])
    assert healthy.standing("stale") == pytest.approx(0.9, abs=0.02)
    assert healthy.standing("alarm") < 0.2
    lines = wording.findings(Evaluation(model, healthy, {}, None, {}))
    assert re.search(r"the model was stale for (89|90)\.\d %", " ".join(lines))


def test_the_report_in_a_browser(model, table, tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    later = table[2000:].copy()
    later[1000:1100, 0] += 2
    later[4000:, 3] -= np.linspace(0, 3, 1000)
    dates = np.datetime64("2026-03-01T00:00:00") + 600 * np.arange(5000)
    pcanode.save(replace(model, period=600), tmp_path / "model.py")
    columns = {"time": dates.astype(str), **dict(zip(NAMES, later.T, strict=True))}
    pl.DataFrame(columns).write_csv(tmp_path / "later.csv")
    done = run_pcanode("evaluate", "model.py", "later.csv", cwd=tmp_path, check=True)
    assert "Warnings in 5,000 samples (34.7 days): 2 " in done.stdout

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 360, "height": 740})
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "model-report.html").as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator("script").count() == 0
        assert page.locator("svg text", has_text="$a_b$").count() == 3
        assert page.locator(".readings text", has_text="2026-03-").count() >= 5

        step, drift = (row.split("\t") for row in page.locator("#events tr").all_inner_texts()[1:])
        assert step[0].startswith(f"{NAMES[0]} reads") and step[2].startswith("2026-03-07T2")
        assert re.fullmatch(r"1\d\d samples \(.* h\)", step[4]) and drift[3] == "the end"
        assert page.locator("figure svg").count() == 2

        rows = [row.split("\t") for row in page.locator("#sensors tr").all_inner_texts()[1:]]
        names, _, flagged, _, drifts = zip(*rows, strict=True)
        assert list(names) == NAMES
        shares = [float(share.removesuffix(" %")) for share in flagged]
        assert shares == pytest.approx([2.3, 0, 0, 19, 0, 0], abs=1.5)
        assert list(map(float, drifts)) == pytest.approx([0, 0, 0, -2.85, 0, 0], abs=0.1)
