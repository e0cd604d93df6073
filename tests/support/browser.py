"""Headless Chromium, which reaches nothing but files and loopback, and Python's own web server."""

import os
import shutil
import socket
import sys

from selenium import webdriver
from selenium.webdriver.common.by import By

from support.machine import unavailable, wait_until
from support.servers import Server

FLAGS = [
    "--headless=new",
    "--no-sandbox",  # It cannot start as root, or in most containers.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--mute-audio",
    "--window-size=1280,900",
]


class Browser(webdriver.Chrome):
    """A context manager. What pages save goes into `downloads`."""

    def __init__(self, directory):
        program, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if not program or not driver:
            unavailable("chromium or chromium-driver is not installed")
        os.environ.update(SE_AVOID_STATS="true", SE_OFFLINE="true", no_proxy="localhost,127.0.0.1")
        self.downloads = directory / "downloads"
        self.downloads.mkdir(parents=True)
        options = webdriver.ChromeOptions()
        options.binary_location = program
        for flag in [*FLAGS, f"--user-data-dir={directory}/profile"]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        super().__init__(options=options, service=webdriver.ChromeService(driver))
        self.execute_cdp_cmd(
            "Browser.setDownloadBehavior",
            {"behavior": "allow", "downloadPath": str(self.downloads)},
        )

    def until(self, expression):
        """Waits for a JavaScript expression to be true, and returns its value."""
        wait_until(lambda: self.execute_script(f"return Boolean({expression})"), expression)
        return self.execute_script(f"return {expression}")

    def one(self, selector):
        wait_until(lambda: self.find_elements(By.CSS_SELECTOR, selector), selector)
        return self.find_element(By.CSS_SELECTOR, selector)

    def each(self, selector, attribute="textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => e.{attribute})"
        return self.execute_script(script, selector)

    def press(self, key):
        webdriver.ActionChains(self).send_keys(key).perform()

    def script_errors(self):
        """Since the last call: exceptions, and whatever the page's policy had to refuse."""
        return [each["message"] for each in self.get_log("browser") if each["source"] != "network"]

    def save(self, button, name, folder):
        """Clicks the button, and moves the file that it saves into the folder."""
        self.one(button).click()
        path = self.downloads / name
        wait_until(lambda: os.listdir(self.downloads) == [name] and path.stat().st_size, name)
        return path.rename(folder / name)


class PlainWebServer(Server):
    """`python3 -m http.server`, which serves the folder `root` at `url`."""

    def __init__(self, directory, root):
        super().__init__(directory)
        self.root = root

    def _start(self):
        port = self._reserve_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", self.root]

        def is_ready():
            with socket.create_connection(("127.0.0.1", port)):
                return True

        self._run([*command, str(port)], None, is_ready)
