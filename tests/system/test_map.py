"""The live map, in headless Chromium."""
import json
import runpy

import pytest

from lab import ROOT, free_port, wait_for
from monitoring import Watched, fetch

MARKUP = "<img src=x onerror=alert(1)>"
NQN = "nqn.2026-01.org.example:scratch"
RED, VIOLET, WHITE = (0xff, 0x5a, 0x5f), (0xd5, 0x78, 0xff), (0xff, 0xff, 0xff)


class Page:
    def __init__(self, browser, daemon):
        self.browser, self.daemon = browser, daemon
        browser.get(f"http://127.0.0.1:{daemon.web_port}/")
        self.wait_for_text("summary", "20 switches · 16 adapters · 48 cables")

    def element(self, selector):
        return self.browser.find_element("css selector", selector)

    def text(self, name):
        return self.element(f"#{name}").text

    def wait_for_text(self, name, text):
        wait_for(lambda: text in self.text(name), f"{text!r} in #{name}")

    def press(self, value):
        self.element(f"button[value={value}]").click()

    def pixels(self, colour):
        return self.browser.execute_script("""
          const map = document.getElementById('map'), [r, g, b] = arguments;
          const pixels = new Uint32Array(map.getContext('2d').getImageData(0, 0, map.width, map.height).data.buffer);
          const wanted = (255 << 24 | b << 16 | g << 8 | r) >>> 0;
          return pixels.reduce((count, pixel) => count + (pixel === wanted), 0);""", *colour)


@pytest.fixture(scope="module")
def daemon(module_lab):
    path = module_lab.fabric("tree3 4")
    path.write_text(path.read_text().replace("node00007 mlx5_0", MARKUP))
    nvme = {"listen": [{"transport": "tcp", "address": "127.0.0.1", "port": free_port()}],
            "subsystems": [{"nqn": NQN, "ports": [{"transport": "rdma", "address": "192.0.2.7", "port": 4420}]}]}
    return module_lab.start(Watched, "--sim", path, config=f"nvme: {json.dumps(nvme)}").polled()


@pytest.fixture(scope="module")
def browser(daemon):
    with runpy.run_path(ROOT / "bench/map.py")["open_browser"]() as opened:
        yield opened


@pytest.fixture
def page(browser, daemon):
    yield Page(browser, daemon)
    # A script's error, a missing file, and anything that the page's policy blocked would all be here.
    errors = [entry["message"] for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
    assert [error for error in errors if "v1/path" not in error] == []


def test_a_pulled_cable_shows_until_it_is_back(page):
    page.wait_for_text("panel", "Nothing is wrong.")
    page.wait_for_text("state", "master")
    assert page.pixels(RED) == 0
    page.daemon.cli("sim", "unplug", "leaf01-000:3")
    page.wait_for_text("lost", "1 cable lost")
    wait_for(lambda: page.pixels(RED) > 50, "a red cable")
    page.wait_for_text("panel", "leaf01-000:3")
    page.press("events")
    page.wait_for_text("panel", "leaf01-000")
    page.daemon.cli("sim", "plug", "leaf01-000:3")
    wait_for(lambda: page.pixels(RED) == 0 and not page.text("lost"), "the cable to be back")


def test_search_leads_to_a_nodes_ports_and_markup_stays_text(page):
    page.element("#search").send_keys("ONERROR")
    page.wait_for_text("matches", MARKUP)
    page.element("#search").send_keys("\n")
    page.wait_for_text("panel", "leaf01-001:2")
    assert MARKUP in page.text("panel") and not page.browser.find_elements("css selector", "aside img, #matches img")
    page.browser.execute_script("document.querySelector('#panel summary').click()")
    page.wait_for_text("panel", "symbol error: 0")


def test_the_path_between_two_hosts_is_listed_and_drawn(page):
    page.press("path")
    page.element("#from").send_keys("node00000")
    page.element("#to").send_keys("node00015\n")
    page.wait_for_text("panel", "6 links")
    wait_for(lambda: page.pixels(WHITE) > 1000, "the path")
    page.element("#to").send_keys("x\n")
    page.wait_for_text("panel", "node00015x")


def test_load_shows_congestion_and_its_root(page):
    page.daemon.cli("sim", "traffic", "incast", "node00009")
    page.press("load")
    page.wait_for_text("panel", "8 senders converge on node00009")
    wait_for(lambda: page.pixels(VIOLET) > 100, "waiting links")
    page.daemon.cli("sim", "traffic", "none")


def test_storage_is_listed(page):
    page.press("storage")
    page.wait_for_text("panel", NQN)
    assert "192.0.2.7" in page.text("panel")


def test_the_map_can_change_nothing(daemon):
    assert fetch(daemon.web_port, "/v1/sim/unplug?port=leaf01-000", "POST")[0] == 403
    assert fetch(daemon.web_port, "/", "POST")[0] == 405
    assert fetch(daemon.web_port, "/absent.js")[0] == 404
