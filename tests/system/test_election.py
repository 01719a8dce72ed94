"""The election against OpenSM, in both directions."""
import re

import pytest

from lab import wait_for

WEFT_HOST, OPENSM_HOST, WITNESS = "node00000", "node00007", "node00003"


@pytest.fixture
def fabric(lab):
    return lab.serve(lab.fabric("tree2 4"))


def master_priority(fabric):
    """Of the manager that a third host is pointed at, if that is master."""
    found = re.search(r"priority (\d+) state 3", fabric.tool("sminfo", "-t", "200", host=WITNESS, check=False))
    return found and int(found[1])


def lids(fabric):
    return sorted(re.findall(r"^\w+ +(\d+) +\d+ (0x\w+)", fabric.tool("ibnetdiscover", "-p", host=WITNESS), re.M))


def test_opensm_hands_over_to_a_higher_weft_and_gets_the_subnet_back_on_sigterm(lab, fabric):
    lab.opensm("-p", "2", on=fabric, host=OPENSM_HOST).wait_until_up()
    before = lids(fabric)
    weftd = lab.weftd("--priority", "9", on=fabric, host=WEFT_HOST).wait_until_up()
    wait_for(lambda: master_priority(fabric) == 9, "the hosts to follow Weft")
    assert before and lids(fabric) == before
    assert weftd.stop() == 0
    wait_for(lambda: master_priority(fabric) == 2, "the hosts to follow OpenSM")
    assert "handed over" in weftd.log()


def test_weft_hands_over_to_a_higher_opensm_and_takes_over_when_that_is_killed(lab, fabric):
    weftd = lab.weftd("--priority", "2", on=fabric, host=WEFT_HOST).wait_until_up()
    wait_for(lambda: master_priority(fabric) == 2, "the hosts to follow Weft")
    before = lids(fabric)
    opensm = lab.opensm("-p", "9", on=fabric, host=OPENSM_HOST).wait_until_up()
    weftd.wait_for_state("standby")
    wait_for(lambda: master_priority(fabric) == 9, "the hosts to follow OpenSM")
    opensm.kill()
    wait_for(lambda: master_priority(fabric) == 2, "the hosts to follow Weft again", seconds=40)
    assert before and lids(fabric) == before
