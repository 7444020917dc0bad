"""Finds the `conductor` program that was installed with this package."""

from importlib.metadata import distribution
from pathlib import Path

__all__ = ["find_conductor_bin"]


def find_conductor_bin() -> Path:
    """The program's absolute path, whether or not its folder is on PATH."""
    installed = distribution("conductor-workflows")
    for file in installed.files or []:
        if file.name in ("conductor", "conductor.exe"):
            # `pip install --target` moves the program to `bin` after it has recorded another path.
            for path in (file, f"bin/{file.name}"):
                program = Path(str(installed.locate_file(path)))
                if program.is_file():
                    return program.resolve()
    raise FileNotFoundError("the conductor program is missing; install conductor-workflows again")
