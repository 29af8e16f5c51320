"""deploy's self-test, under MicroPython."""

import json
from dataclasses import replace

import pytest

import pcanode
from alarms.scenes import drifting_array, steady_array
from pcanode.deploy import synthetic
from pcanode.deploy.image import node_image
from pcanode.deploy.selftest import SelfTest
from pcanode.errors import UserError
from pcanode.profile.chips import BOARDS
from pcanode.simulation import runtimes


@pytest.mark.parametrize("block_size", [1, 32])
@pytest.mark.parametrize("make_array", [steady_array, drifting_array])
def test_a_correct_node_passes_and_a_wrong_q_fails(make_array, block_size):
    model = pcanode.fit(make_array(0, 2000, 1, channels=8)[0])
    assert model.is_tracking == (make_array is drifting_array)
    profile = synthetic.multiplexed(BOARDS["unix"], model)
    profile = replace(profile, link=replace(profile.link, framing={"block_size": block_size}))
    test = SelfTest(profile, model, "fixed")
    module, call = test.call
    script = f"import json\nfrom {module} import replay\nprint(json.dumps({call}))"
    answer = json.loads(runtimes.unix().run(node_image(profile, model, "fixed"), script))
    assert test.check(answer) > 0
    with pytest.raises(UserError, match="scores or Q are wrong"):
        test.check(answer | {"q": [2 * q for q in answer["q"]]})
