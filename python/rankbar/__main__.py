"""Runs a Python program with all its ranks watched, and its progress shown by rankbar."""

from rankbar import _launch

if __name__ == "__main__":
    _launch.run()  # this module's names are gone when it returns
