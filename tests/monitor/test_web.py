"""What the page's server answers, and what it refuses."""

import http.client
import json
import random
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest

from monitor.playback import START, sealed
from monitor.site import Site, sent
from pcanode import wire
from pcanode.monitor.receiver.pruning import Pruner
from pcanode.monitor.web import envelopes

DATABASE = Path("pcanode.db")
JSON = {"Content-Type": "application/json"}
WIDE = f"from={START - 1e6}&to={START + 1e6}"


def ask(site, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(site.address).port)
    connection.request("POST" if body else "GET", path, body, headers)
    response = connection.getresponse()
    return response.status, response.read()


def chart(site, query="span=1e6"):
    status, body = ask(site, f"/api/node?name=tank&{query}")
    assert status == 200
    return json.loads(body)


def extremes(answer):
    low, high = (np.array([c[key] for c in answer["channels"]], float) for key in ("low", "high"))
    return np.nanmin(low, axis=1).tolist(), np.nanmax(high, axis=1).tolist()


def summarise(site):
    site.run(lambda: (list(envelopes.Summariser(site.receiver).steps()), site.receiver.commit()))


@pytest.fixture
def site(model, monkeypatch):
    monkeypatch.setattr(envelopes, "_CHUNK_SAMPLES", 256)
    monkeypatch.setattr(envelopes.Summariser, "update", lambda _: None)  # the tests say when
    with Site(DATABASE, model) as site:
        yield site


@pytest.fixture(scope="module")
def timed(model, faulty):
    return sent(model, faulty)


def test_stored_envelopes_keep_every_extreme_through_a_late_frame_and_keep(site, model, timed):
    def decoded(frames):
        readings = wire.Decoder(model).decode(frame for _, frame in frames).block.readings
        return [pytest.approx(pick(readings, axis=0), abs=0.006) for pick in (np.nanmin, np.nanmax)]

    late = [pair for pair in timed if pair[1].samples and 480 <= pair[1].seq < 1000]
    early = [pair for pair in timed if pair not in late]
    site.hear(early)
    assert chart(site, WIDE)["partial"]
    summarise(site)
    assert not chart(site, WIDE)["partial"]
    assert list(extremes(chart(site, WIDE))) == decoded(early) != decoded(timed)
    site.hear(late)
    summarise(site)
    assert list(extremes(chart(site, WIDE))) == decoded(timed)

    site.run(lambda: (list(Pruner(site.receiver, 1000).steps()), site.receiver.commit()))
    answer = chart(site)
    assert min(answer["times"]) == pytest.approx(START + 1970, abs=40)
    assert extremes(chart(site, WIDE))[1][5] < decoded(timed)[1].expected[5]


def test_a_drifting_arrays_error_agrees_with_its_verdict(lake):
    node, table = lake[0], lake[1] + np.linspace(0, 1, 6000)[:, None] * np.sin(np.arange(10))
    table[5500:, 3] += 5
    with Site(DATABASE, node.model) as site:
        site.hear(sent(node.model, table))
        answer = chart(site, "")
        [fault] = json.loads(ask(site, "/api/history?name=tank")[1])["standing"]
    channel = answer["channels"][3]
    errors = np.subtract(channel["mean"], channel["expected"])
    assert fault["since"] == answer["learnt_before"] == pytest.approx(START + 5500, abs=2)
    assert np.median(errors[-100:]) == pytest.approx(fault["size"], abs=0.2)
    assert abs(np.median(errors[:100])) < 0.2


def test_it_answers_only_under_its_own_name_and_with_its_own_files(site):
    for host in ("localhost", urlsplit(site.address).netloc, "[::1]:1"):
        assert ask(site, "/api/fleet", Host=host)[0] == 200
    for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test:80", "", "["):
        assert {ask(site, path, Host=host)[0] for path in ("/api/fleet", "/")} <= {400, 403}
    for path in ("/../server.py", "/%2e%2e/server.py", "/api/node", "/api/node?name='"):
        assert ask(site, path)[0] == 404


def test_a_bad_acknowledgement_is_refused_in_words(site, timed):
    site.hear(timed)

    def status(headers=JSON, **changes):
        body = json.dumps({"sensor": "c5", "reason": "real", "note": ""} | changes)
        code, answer = ask(site, "/api/acks?name=tank", body, **headers)
        assert json.loads(answer)["error"]
        return code

    assert status({"Content-Type": "text/plain"}) == 403
    assert status(JSON | {"Origin": "http://other.test"}) == 403
    assert status(reason="fine") == status(note=None) == status(sensor=[]) == 400
    assert status(sensor="c99") == status(reason="seen") == 409
    assert ask(site, "/api/acks?name=tank", "[", **JSON)[0] == 400
    assert not site.run(site.receiver.store.verdicts.acks_after, 0)


@pytest.mark.parametrize("kind", ["senseless", "one frame", "no readings", "no model", "plain"])
def test_odd_nodes_and_odd_questions_break_nothing(site, model, faulty, timed, kind):
    chance = random.Random(0)

    def spoilt(frame):
        return sealed(frame.raw[: -4 - len(frame.payload)] + chance.randbytes(len(frame.payload)))

    frames = {
        "senseless": lambda: [(time, spoilt(frame)) for time, frame in timed],
        "one frame": lambda: timed[:1],
        "no readings": lambda: [pair for pair in timed if not pair[1].samples],
        "no model": lambda: [(t, sealed(f.raw[:1] + b"none" + f.raw[5:-4])) for t, f in timed],
        "plain": lambda: sent(model, faulty, plain=True),
    }[kind]()
    site.hear(frames)
    summarise(site)
    spans = [
        "",
        "span=0",
        "span=nan",
        "span=1e-9",
        "from=5&to=1",
        "from=0&to=1e11",
        "from=x&to=inf",
    ]
    for span in [*spans, f"from={START}&to={START + 1e-5}&sensor=nobody"]:
        assert "NaN" not in json.dumps(chart(site, span))
        assert ask(site, f"/api/readings.csv?name=tank&{span}")[0] in (200, 404)
    for path in ("fleet", "trends?node=tank&node=x", "history?name=tank&count=9&kind=x"):
        assert ask(site, f"/api/{path}")[0] == 200
