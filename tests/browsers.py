"""Chromium and Firefox behind one small interface."""

from contextlib import contextmanager
from pathlib import Path

#: The names that each browser and its driver may have on PATH.
PROGRAMS = {
    "chromium": (["chromium"], ["chromedriver"]),
    "firefox": (["firefox-esr", "firefox"], ["geckodriver"]),
}


def _start(name, binary, driver, downloads):
    from selenium import webdriver

    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = binary, True
    options.unhandled_prompt_behavior = "ignore"
    if name == "chromium":
        # Chromium's sandbox does not start as root, which is how containers run the tests.
        for argument in ("--headless", "--no-sandbox", "--mute-audio", "--disable-dev-shm-usage"):
            options.add_argument(argument)
        settings = {"download.default_directory": str(downloads)}
        settings["profile.default_content_setting_values.automatic_downloads"] = 1
        options.add_experimental_option("prefs", settings)
        return webdriver.Chrome(options, webdriver.ChromeService(driver))
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    options.set_preference("media.volume_scale", "0.0")
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


class Browser:
    """Acts on the tab in front as a user would; elements are named by CSS selectors."""

    def __init__(self, name, binary, driver, downloads):
        self.driver, self._downloads = _start(name, binary, driver, downloads), downloads
        self._home, self._problems = self.driver.current_window_handle, []
        self.driver.script.add_javascript_error_handler(lambda e: self._problems.append(e.text))

    @contextmanager
    def new_page(self):
        """Open a tab, and yield the script errors and network requests that there will be."""
        self._problems.clear()
        self.new_tab()
        yield self._problems
        for tab in set(self.driver.window_handles) - {self._home}:
            self.switch_to(tab)
            names = self.evaluate("performance.getEntriesByType('resource').map(e => e.name)")
            self._problems += [name for name in names if name.startswith("http")]
            self.evaluate("window.onbeforeunload = null")
            self.driver.close()
        self.switch_to(self._home)

    def new_tab(self):
        self.driver.switch_to.new_window("tab")
        return self.driver.current_window_handle

    def switch_to(self, tab):
        self.driver.switch_to.window(tab)

    def open(self, path, width=1100):
        tab = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(
            context=tab, viewport={"width": width, "height": 900}
        )
        self.driver.get(Path(path).absolute().as_uri())
        return tab

    def evaluate(self, expression):
        # In Firefox, only the page's own eval sees the page's constants.
        return self.driver.execute_script("return window.eval(arguments[0])", expression)

    def wait(self, condition):
        """Wait for a function or a JavaScript expression to be true, and return its value."""
        from selenium.webdriver.support.wait import WebDriverWait

        check = condition if callable(condition) else lambda: self.evaluate(condition)
        return WebDriverWait(self.driver, 30, 0.05).until(lambda _: check(), str(condition))

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        found = self.driver.find_elements("css selector", selector)
        return [element.get_property("textContent") for element in found]

    def click(self, selector, across=None):
        """Click an element, or the point at a share of its width."""
        from selenium.webdriver import ActionChains

        element = self.find(selector)
        if across is None:
            return element.click()
        offset = round((across - 0.5) * element.rect["width"])
        ActionChains(self.driver, 0).move_to_element_with_offset(
            element, offset, 0
        ).click().perform()

    def press(self, *keys):
        """Type text, or keys by their names in Selenium, wherever the focus is."""
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.driver, 0).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def confirmation(self):
        from selenium.webdriver.support.expected_conditions import alert_is_present

        return self.wait(lambda: alert_is_present()(self.driver))

    def download(self, action, path):
        """Move the CSV file that an action downloads to a path."""
        action()

        def finished():
            files = list(self._downloads.iterdir())
            return len(files) == 1 and files[0].suffix == ".csv" and files[0].stat().st_size

        self.wait(finished)
        return next(self._downloads.iterdir()).rename(path)

    def overflows(self):
        return self.evaluate("document.documentElement.scrollWidth > innerWidth")

    def playing(self):
        """Return the indices of the players that are playing."""
        paused = self.evaluate("[...document.querySelectorAll('audio')].map(a => a.paused)")
        return [index for index, stopped in enumerate(paused) if not stopped]
