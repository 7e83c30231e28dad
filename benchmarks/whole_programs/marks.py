"""What a file of programs marks its functions with."""


def accelerate(function):
    """`catalogue.py` puts the decorator under test in this one's place while it runs a file."""
    return function


def program(small, full):
    """Marks a driver. At the `full` size it takes 20 to 300 ms in CPython, and `small` is for tests."""

    def mark(driver):
        driver.sizes = {"small": small, "full": full}
        return driver

    return mark
