"""Headless Chromium for the tests of HTML pages."""

import os
import shutil
from contextlib import contextmanager

import pytest

DESKTOP, PHONE = 1280, 360
MARKUP = '</title></pre></script>"\'><img id="made" src="data:,"><script>window.ran = 1</script>{{ 7 * 7 }}'
_ALL = "[...document.querySelectorAll(arguments[0])]"


@contextmanager
def chromium(folder):
    """Gives `show(html, width)`, which opens a page and returns the driver. The page must log no error."""
    binary, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = binary
    off = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = ["headless", "no-first-run", "disable-smooth-scrolling", *(f"disable-{name}" for name in off)]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:

        def show(html, width=DESKTOP):
            screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width == PHONE}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
            (folder / "page.html").write_text(html, encoding="utf-8")
            browser.get((folder / "page.html").as_uri())
            assert browser.get_log("browser") == []
            return browser

        yield show


def select(page, selector):
    return page.find_elements("css selector", selector)


def texts(page, selector):
    return page.execute_script(f"return {_ALL}.map((element) => element.textContent)", selector)


def boxes(page, selector):
    """Where the elements are in the window, each as `left`, `top`, `right`, `bottom`, `width`, `height`."""
    return page.execute_script(f"return {_ALL}.map((element) => element.getBoundingClientRect())", selector)


def press(page, key):
    """Gives the element that has the focus afterwards."""
    from selenium.webdriver import ActionChains

    ActionChains(page, duration=0).send_keys(key).perform()
    return page.switch_to.active_element


def point_at(page, element):
    from selenium.webdriver import ActionChains

    ActionChains(page, duration=0).move_to_element(element).perform()
