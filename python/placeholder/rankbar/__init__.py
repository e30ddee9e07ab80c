"""Takes the package's place in the wheel for a Python that cannot load its compiled part."""

raise ImportError(
    "this Python has only the rankbar command and the libraries; "
    "the Python package needs CPython 3.10 or later, and not a free-threaded one"
)
