"""The libibumad transport: the suite of tests/mad/transport_test.cpp, and what needs more than one program."""
import re

import pytest

from lab import BUILD, ROOT, run

SUITE = [BUILD / "bin/mad_tests", "--gtest_filter=AnyTransport.*"]


@pytest.mark.parametrize("backend", ["ibsim", "serve"])
def test_the_transport_suite_passes_through_libibumad(lab, backend):
    cases = re.findall(r"^  (\w+)", run(*SUITE, "--gtest_list_tests").stdout, re.M)
    assert cases
    for case in cases:
        fabric = getattr(lab, backend)(ROOT / "tests/mad/suite.net")
        command, env = fabric.launch([SUITE[0], f"--gtest_filter=AnyTransport.{case}"])
        said = run(*command, env=dict(env, WEFT_TEST_UMAD=backend), cwd=fabric.folder).stdout
        assert "[  PASSED  ] 1 test" in said or (backend == "ibsim" and "SKIPPED" in said)
        fabric.kill()


def test_a_port_that_does_not_exist_lists_those_that_do(lab):
    daemon = lab.weftd("--port", "mlx5_9:1", on=lab.serve(ROOT / "tests/mad/suite.net"))
    assert daemon.process.wait(60) == 2
    assert "sim0:1 (0x0000000000000101)" in daemon.log()


def test_a_port_has_one_manager_and_the_next_waits_for_it(lab):
    fabric = lab.serve(ROOT / "tests/mad/suite.net")
    first = lab.weftd(on=fabric).wait_until_up()
    second = lab.weftd(on=fabric)
    second.wait_for_log("Stop any other manager on this port")
    first.kill()
    second.wait_until_up()


def test_the_manager_outlives_its_adapters_driver(lab):
    fabric = lab.serve(ROOT / "tests/mad/suite.net")
    daemon = lab.weftd(on=fabric, config="manager: {sweep_interval: 200ms}\n").wait_until_up()
    fabric.stop()
    fabric.start()
    daemon.wait_for(lambda: "SMINFO_MASTER" in fabric.tool("sminfo", host="right", check=False), "a master again")
