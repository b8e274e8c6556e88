"""Headless Chromium for the tests of HTML pages."""

import os
import shutil
from contextlib import contextmanager

import pytest

MARKUP = '</title></pre></script>"\'><img id="made" src="data:,"><script>window.ran = 1</script>{{ 7 * 7 }}'


@contextmanager
def chromium(folder):
    """Gives `show(html)`, which opens a page and returns the driver. The page must log no error."""
    binary, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = binary
    off = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = ["headless", "no-first-run", "window-size=1280,1000", *(f"disable-{name}" for name in off)]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:

        def show(html):
            (folder / "page.html").write_text(html, encoding="utf-8")
            browser.get((folder / "page.html").as_uri())
            assert browser.get_log("browser") == []
            return browser

        yield show


def select(page, selector):
    return page.find_elements("css selector", selector)
