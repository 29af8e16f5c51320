"""The live page in a real browser, used as an operator would."""

import re
import shutil
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import pcanode
from alarms.scenes import RARELY, steady_array
from monitor.playback import HOUR, START
from monitor.rig import Process, until
from monitor.site import Site, sent
from pcanode.monitor.receiver.summary import Learning
from pcanode.monitor.store.refits import Note, Offer
from pcanode.monitor.web.envelopes import Summariser

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
DATABASE = Path("pcanode.db")
NAMES = [f"probe on the north wall of the tank, number {n}" for n in range(1, 7)]
ROWS = 70_000  # at 1 Hz, which is more than one stored chunk
SPIKE, BROKEN = 9_000, 20_000
OLD_ALARM = ROWS - 5 * HOUR
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, request):
    """A tab that must meet no error and load nothing from elsewhere."""
    options = getattr(request, "param", {})
    tab = browser.new_page(locale="en-GB", timezone_id="UTC", **options)
    errors, hosts = [], set()
    tab.on("pageerror", lambda error: errors.append(error.stack))
    tab.on("console", lambda line: "Content Security" in line.text and errors.append(line))
    tab.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    yield tab
    tab.close()
    assert (errors, hosts - {None}) == ([], {"127.0.0.1"})


@pytest.fixture(scope="module")
def array():
    """Its model, and what its healthy probes read."""
    train, later = (18 + table / 5 for table in steady_array(0, 3000, ROWS, channels=6))
    return pcanode.fit(train, channels=NAMES, units=["degC"] * 6, false_alarms=RARELY / 100), later


@pytest.fixture(scope="module")
def short(array):
    """Ten minutes of frames: healthy ones, and ones with a fault that stands."""
    model, table = array[0], array[1][:640]
    return sent(model, table), sent(model, table + 3 * np.outer(np.arange(640) > 300, np.eye(6)[4]))


@pytest.fixture(scope="module")
def stored_day(array, tmp_path_factory):
    """A spike, an alarm five hours ago, a fault that crept in, and 200 events after its start."""
    model, table = array[0], array[1].copy()
    table[SPIKE : SPIKE + 90, 0] = 25.1
    table[OLD_ALARM : OLD_ALARM + 600, 1] -= 2
    table[BROKEN:, 4] += np.linspace(0, 3, 2000)[np.minimum(np.arange(ROWS - BROKEN), 1999)]
    for start in range(BROKEN + 3000, BROKEN + 23_000, 200):
        table[start : start + 20, 5] = np.nan
    path = tmp_path_factory.mktemp("day") / DATABASE
    with Site(path, model) as site:
        site.hear(sent(model, table))
        site.run(lambda: (list(Summariser(site.receiver).steps()), site.receiver.commit()))
    return path


@pytest.fixture
def day(stored_day):
    with Site(Path(shutil.copy(stored_day, DATABASE)), time=START + ROWS) as site:
        yield site


@pytest.fixture
def site(array):
    with Site(DATABASE, array[0]) as site:
        yield site


def refresh(page):
    """Sooner than the page would."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def drawn(page):
    """Waits for the charts of the present address, and gives the main one."""
    expect(page.locator("#node")).to_have_attribute("aria-busy", "false")
    expect(page.locator("time-chart canvas").first).to_be_visible()
    return page.locator("time-chart").first


def plot_area(chart):
    """Found and measured in one step, since each drawing makes the element anew."""
    return chart.evaluate("(c) => c.querySelector('.u-over').getBoundingClientRect().toJSON()")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def span_of(page):
    """The samples from and to which the address reaches."""
    query = parse_qs(urlsplit(page.url).query)
    return [datetime.fromisoformat(query[edge][0]).timestamp() - START for edge in ("from", "to")]


def at(first, last):
    ends = (datetime.fromtimestamp(START + row, UTC) for row in (first, last))
    return "from={:%FT%TZ}&to={:%FT%TZ}".format(*ends)


def cells(page, channel):
    """Its reading, its error, and its lowest and highest in view."""
    row = " ".join(page.locator("#sensors tbody tr").nth(channel).locator("td").all_inner_texts())
    return [float(n) for n in re.findall(r"-?\d+\.\d+", row.replace("\N{MINUS SIGN}", "-"))]


def pixels(chart, test):
    """The shares of the chart's width at which a pixel of its top tenth passes a test."""
    return chart.locator("canvas").evaluate(
        """(canvas, test) => {
            const { width, height } = canvas;
            const band = height / 20;
            const { data } = canvas.getContext("2d").getImageData(0, band, width, band);
            const passes = new Function("r", "g", "b", "a", `return ${test}`);
            const found = new Set();
            for (let i = 0; i < data.length; i += 4)
                if (passes(...data.subarray(i, i + 4))) found.add(((i / 4) % width) / width);
            return [...found];
        }""",
        test,
    )


def test_an_alarm_of_five_hours_ago_opens_its_readings(day, page):
    page.goto(day.address)
    entry = page.locator("#history a", has_text=re.compile("number 2 reads .* low"))
    expect(entry).to_contain_text(re.compile(r"22:26:\d\d to 22:3[67]:\d\d"))
    entry.click()
    chart = drawn(page)
    assert span_of(page) == pytest.approx([OLD_ALARM - 300, OLD_ALARM + 900], abs=60)
    expect(chart).to_be_in_viewport()
    chart.hover()
    expect(page.locator("#readout")).to_contain_text(re.compile(r"22:31.*number 2", re.DOTALL))
    assert cells(page, 1)[1] == pytest.approx(-2, abs=0.1)
    shaded = pixels(chart, "r > 2 * g && a > 20 && a < 40")
    assert [min(shaded), max(shaded)] == pytest.approx([0.3, 0.76], abs=0.04)


def test_any_moment_can_be_reached(day, page):
    page.goto(f"{day.address}?{at(1000, 3000)}")
    box = plot_area(drawn(page))

    def drag(start, end):
        page.mouse.move(box["x"] + start * box["width"], box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + end * box["width"], box["y"] + 50)
        page.mouse.up()
        drawn(page)

    drag(0.25, 0.75)
    assert span_of(page) == pytest.approx([1500, 2500], abs=5)
    page.keyboard.down("Shift")
    drag(0.6, 0.1)
    page.keyboard.up("Shift")
    assert span_of(page) == pytest.approx([2000, 3000], abs=10)
    button(page, "Zoom out").click()
    assert span_of(page) == pytest.approx([1500, 3500], abs=15)

    day.pass_time(30 * 24 * HOUR)
    page.get_by_label("From", exact=True).fill("2027-01-15T10:00")
    page.get_by_label("To", exact=True).fill("2027-01-15T11:00")
    button(page, "Go").click()
    drawn(page)
    assert span_of(page) == [2 * HOUR, 3 * HOUR]
    assert cells(page, 0)[3] == pytest.approx(25.1, abs=0.1)
    page.goto(f"{day.address}?{at(-9000, -8000)}")
    expect(page.locator("#empty")).to_be_visible()


def test_a_day_keeps_a_spike_of_90_seconds_however_it_moves(day, page):
    highest = set()
    for span in ("span=86400", at(-20_000, 66_400), at(-19_963, 66_437), at(SPIKE, SPIKE + 200)):
        page.goto(f"{day.address}?{span}&sensor={NAMES[0]}")
        chart = drawn(page)
        highest.add(cells(page, 0)[3])
        assert pixels(chart, "r > 180 && b < 40 && a > 60")
    assert list(highest) == [pytest.approx(25.1, abs=0.1)]


def test_a_fault_has_one_size_and_one_beginning_after_200_later_events(day, page, array):
    page.goto(day.address)
    chart = drawn(page)
    banner, entry = page.locator("#standing li"), page.locator("#history a", has_text="number 5")
    words = banner.locator("b").inner_text()
    assert float(re.fullmatch(r".*number 5 reads (.*) degC high", words)[1]) >= 3 / 1.25
    expect(entry).to_contain_text(words)
    for place in (banner, entry):
        expect(place).to_contain_text(re.compile(r"15 Jan 2027, 13:3[345]"))
    page.get_by_role("button", name="Show older").click()
    expect(page.locator("#history a", has_text="gives no reading")).to_have_count(79)

    expect(page.locator("#sensors tr.alarm")).to_contain_text("number 5")
    assert cells(page, 4)[1] == pytest.approx(3, abs=0.1)
    assert max(abs(cells(page, channel)[1]) for channel in range(4)) < 0.1
    page.goto(f"{day.address}?{at(BROKEN - 100, BROKEN + 300)}")
    chart.press("Home")  # a past reading is paired with what the others implied then
    implied = re.search(r"imply (\S+)", page.locator("#readout").inner_text())[1]
    assert float(implied) == pytest.approx(array[1][BROKEN - 101, 4], abs=0.1)


def test_seen_and_real_and_the_download(day, page):
    page.goto(f"{day.address}?{at(BROKEN - 1000, BROKEN + 1000)}")

    def flags():
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        table = pl.read_csv(download.value.path())
        assert table["seq"].to_list() == list(range(BROKEN - 1000, BROKEN + 1001))
        return table[f"{NAMES[4]} flag"].gather([0, -1]).to_list()

    def say(reason, note):
        button(page, reason).click()
        page.get_by_label("Note").fill(note)
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("Noted")
        button(page, "Close").click()
        refresh(page)

    say("Seen", "<i>ordered</i>")
    expect(page.locator("#standing")).to_contain_text("seen: <i>ordered</i>")
    assert flags() == [1, 4]
    say("Real", "a heater")
    expect(page.locator(".heading .pill")).to_have_text(["Healthy"])
    expect(page.locator("#standing li")).to_have_count(0)
    page.goto(f"{page.url}&entries=200")
    expect(page.locator("#history a", has_text="number 5")).to_contain_text("real change: a heater")
    assert flags() == [1, 1]
    expect(page.locator("#sensors tr.alarm")).to_have_count(0)


def test_beyond_loopback_a_change_needs_the_token(array, short, page):
    with Site(DATABASE, array[0], listen="0.0.0.0:0") as site:
        site.hear(short[1])
        page.goto(site.address.replace("0.0.0.0", "127.0.0.1"))
        button(page, "Replaced").click()
        for token, answer in (("wrong", "not the token"), (site.desk.invitation[-16:], "Noted")):
            assert not site.run(site.receiver.store.verdicts.acks_after, 0)
            page.get_by_label("The token").fill(token)
            button(page, "Confirm").click()
            expect(page.get_by_role("dialog")).to_contain_text(answer)


def test_a_page_of_another_origin_changes_nothing(site, short, page, tmp_path):
    site.hear(short[1])
    with Site(tmp_path / "other.db") as other:
        page.route("**/blank", lambda route: route.fulfill(body="<p>", content_type="text/html"))
        page.goto(f"{other.address}blank")
        page.evaluate(
            """async ([address, sensor]) => {
                const body = JSON.stringify({ sensor, reason: "real", note: "" });
                const headers = { "Content-Type": "application/json" };
                for (const mode of ["cors", "no-cors"])
                    await fetch(address, { method: "POST", mode, headers, body }).catch(() => {});
            }""",
            [f"{site.address}api/acks?name=tank", NAMES[4]],
        )
    assert not site.run(site.receiver.store.verdicts.acks_after, 0)


def test_reload_back_and_a_shared_address_give_the_same_view(site, short, page):
    for number in range(60):
        site.hear(short[number % 2], f"n{number}")
    page.goto(site.address)
    page.get_by_role("button", name="30 Alarm").click()
    page.get_by_role("button", name="Show more").click()
    page.get_by_label("Find a node").fill("N")
    page.locator(".card").last.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    page.locator(".card").last.click()
    button(page, "1 h").click()
    button(page, NAMES[2]).click()
    page.reload()
    expect(page.locator("h1")).to_have_text("n59")
    for name in ("1 h", NAMES[2]):
        expect(button(page, name)).to_have_attribute("aria-pressed", "true")
    page.go_back()
    page.go_back()
    expect(page.locator(".card")).to_have_count(30)
    expect(page.get_by_label("Find a node")).to_have_value("N")
    until(lambda: page.evaluate("scrollY") == scrolled > 0)
    page.goto(f"{site.address}#n7")
    expect(page.locator("h1")).to_have_text("n7")


def test_an_unknown_node_is_not_taken_for_the_only_one(site, short, page):
    site.hear(short[0])
    page.goto(f"{site.address}?node=tnak")
    expect(page.locator("h1")).to_have_text("No node is named “tnak”")
    assert "ealthy" not in page.locator("body").inner_text()


def test_a_late_answer_does_not_replace_the_node_just_opened(site, short, page):
    site.hear(short[0], "calm")
    site.hear(short[1], "slow")
    held = []
    page.route(re.compile("name=slow"), lambda route: held.append(route))
    page.goto(f"{site.address}?node=slow")
    page.get_by_role("link", name="All nodes").click()
    page.locator(".card", has_text="calm").click()
    drawn(page)
    assert len(held) == 2
    for route in held:
        route.fulfill(response=route.fetch())
    with page.expect_response("**/fleet"):
        refresh(page)
    expect(page.locator("h1")).to_have_text("calm")
    expect(page.locator("#standing li, #sensors .alarm")).to_have_count(0)


def test_an_alarm_outlasts_its_nodes_going_offline_and_the_focus_stays(site, short, page):
    for name in ("a", "b", "c"):
        site.hear(short[0][:8], name)
    page.goto(site.address)
    page.locator(".card", has=page.get_by_text("c", exact=True)).focus()
    for name in ("a", "b", "c"):
        site.hear(short[name == "c"][8:], name)
    site.set_connected("c", False)
    site.set_connected("b", False)
    refresh(page)
    expect(page.locator(".card .name")).to_have_text(["c", "b", "a"])
    expect(page.locator(".card .pill")).to_have_text(["Alarm", "Offline", "Offline", "Healthy"])
    expect(page.locator(".card").first).to_be_focused()
    expect(page).to_have_title("(2) pcanode")


def test_losses_and_dropouts_are_not_healthy_and_outages_are_in_the_history(site, array, page):
    frames = sent(array[0], array[1][:2080])
    site.hear(frames[:8], "flaky")
    for part in range(1, 8):
        site.set_connected("flaky", False)
        site.pass_time(30)
        site.set_connected("flaky", True)
        site.hear(frames[8 * part : 8 * part + 8], "flaky")
    site.hear([(time, frame) for time, frame in frames if frame.seq % 256 == 0], "lossy")
    site.hear(frames[64:], "flaky")
    site.pass_time(3)
    page.goto(site.address)
    expect(page.locator(".card .pill")).to_have_text(["Poor link"] * 2)
    expect(page.locator(".card p")).to_have_text([re.compile("7 times"), re.compile("lost 86 %")])
    page.locator(".card").first.click()
    expect(page.locator("#history a", has_text="offline")).to_have_text([re.compile("30 s")] * 7)
    page.goto(f"{site.address}?node=lossy")
    expect(page.locator("#history a", has_text="no readings")).to_have_count(8)


def test_nothing_is_healthy_before_it_is_judged(array, short, page):
    with Site(DATABASE, array[0], judging_s=0) as site:
        site.hear(short[1])
        page.goto(site.address)
        expect(page.locator(".heading .pill")).to_have_text(["Not known"])
        site.judging_s = None
        expect(page.locator(".heading .pill")).to_have_text(["Alarm"])


def test_an_upgraded_database_is_not_healthy_while_it_is_first_judged(page):
    shutil.copy(Path(__file__).parent / "golden/version-1.db", DATABASE)
    with Site(DATABASE, judging_s=0) as site:
        page.goto(site.address)
        expect(page.locator("#standing")).to_contain_text("still being judged")
        drawn(page)
        site.judging_s = None
        expect(page.locator("#standing b")).to_have_text(["c gives no reading"])


def test_a_renamed_channel_hides_no_earlier_reading(site, array, short, page):
    model = replace(array[0], channels=("renamed", *NAMES[1:]))
    site.run(site.receiver.add_model, model)
    site.hear(short[0] + sent(model, array[1][640:960], start=START + 700))
    page.goto(site.address)
    drawn(page).press("Home")
    expect(page.locator("#sensors tbody th").last).to_have_text(f"{NAMES[0]} (earlier model)")
    assert [cells(page, c)[0] for c in (6, 1)] == pytest.approx(array[1][0, :2], abs=0.1)
    drawn(page).press("End")
    assert [cells(page, c)[0] for c in (0, 1)] == pytest.approx(array[1][959, :2], abs=0.1)
    expect(page.locator("#history")).to_contain_text(f"with model 0x{model.model_id:08X}")


@pytest.mark.parametrize("page", [PHONE | {"color_scheme": "dark"}], indirect=True)
def test_a_phone_shows_whole_names_and_reads_values_by_touch_and_keys(site, array, short, page):
    site.hear(short[1])
    page.goto(site.address)
    chart, readout = drawn(page), page.locator("#readout time")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    names = page.locator("#sensors button span")
    expect(names).to_have_text(NAMES)
    assert names.evaluate_all("all => all.every((name) => name.scrollWidth <= name.clientWidth)")
    chart.locator(".u-over").tap()
    expect(readout).to_contain_text(re.compile(r"08:05:(1[7-9]|2[0-2])"))
    chart.press("Home")
    chart.press("ArrowRight")
    chart.press("ArrowUp")
    expect(readout).to_contain_text("08:00:01")
    expect(page.locator("#readout")).to_contain_text("number 4")
    assert cells(page, 3)[0] == pytest.approx(array[1][1, 3], abs=0.1)

    box, touch = plot_area(chart), page.context.new_cdp_session(page)
    for kind, shares in (("Start", (0.3, 0.5)), ("Move", (0.2, 0.6)), ("End", ())):
        points = [{"x": box["x"] + share * box["width"], "y": box["y"] + 99} for share in shares]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(page).to_have_url(re.compile("from="))
    assert span_of(page) == pytest.approx([128, 448], abs=10)


def test_a_low_battery_and_a_better_model(site, array, short, page):
    site.hear(short[0])
    summaries, refits = site.receiver.summaries, site.receiver.store.refits
    site.run(refits.make_offer, Offer("tank", array[0].model_id, 1, "", False), array[0])
    site.run(refits.add_note, Note(1, 500, 500_000, "offer", "a better model was fitted"))
    boot = replace(summaries["tank"].boot, battery=3.21, battery_low=True)
    offer = Learning("a better model is ready", offer=True)
    summaries["tank"] = replace(summaries["tank"], boot=boot, learning=offer)
    page.goto(site.address)
    expect(page.locator(".heading .pill")).to_have_text(["Low battery", "Better model"])
    expect(page.locator("#facts")).to_contain_text("battery 3.21 V")
    expect(page.locator("#history")).to_contain_text("a better model was fitted")
    button(page, "Install").click()
    button(page, "Confirm").click()
    expect(page.get_by_role("dialog")).to_contain_text("Accepted")
    assert site.run(refits.offer, "tank").accepted


def test_a_real_monitor_that_loses_its_broker_and_then_stops(rig, model_path, frames, page):
    broker = rig.broker()
    monitor = rig.monitor(model_path, *broker.options)
    sender = rig.bystander(broker)
    page.clock.install()
    page.goto(monitor.page)
    expect(page.locator("#verdict")).to_have_text("Waiting for the first node")
    for name in ("calm", "kühl", "my <b>tank"):
        sender.publish(f"pcanode/{name}/frames", b"".join(f.raw for f in frames if f.seq < 400))
    expect(page.locator("#verdict")).to_have_text("All 2 nodes are healthy")
    expect(page.locator("#warnings")).to_contain_text("'my <b>tank' cannot name a node")
    green = page.locator("link[rel=icon]").get_attribute("href")

    broker.kill()
    expect(page.get_by_role("alert")).to_contain_text("broker")
    expect(page.locator(".card .pill")).to_have_text(["Not known"] * 2)
    expect(page).to_have_title("(?) pcanode")
    assert page.locator("link[rel=icon]").get_attribute("href") != green

    assert monitor.stop() == 0
    page.clock.fast_forward("10:00")
    expect(page.get_by_role("alert")).to_contain_text("not live")
    expect(page.locator(".card").first).to_contain_text(re.compile("1[01] min ago"))
    assert "ealthy" not in page.locator("body").inner_text()
    assert "Traceback" not in monitor.output


def test_the_demo_shows_each_state(rig, page):
    demo = Process([sys.executable, "-m", "pcanode", "demo", "--page"], rig.folder / "demo")
    rig.callback(demo.kill)
    demo.says("Ctrl-C")
    page.goto(re.search(r"http://\S+", demo.output)[0])
    for state in ("Alarm", "Stale model", "Offline", "Learning", "Healthy"):
        expect(page.locator(".card .pill", has_text=state).first).to_be_visible()
    assert demo.stop() == 0
