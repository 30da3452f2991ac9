"""Loads the NVRTC that pip installed, which is not on the loader's path. Rust then finds it by its name."""

import ctypes
import functools
import os
import sys

Version = tuple[int, int]

# Where the wheels for CUDA 13 and 12 put it.
_FOLDERS = ("nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib")
_BUILTINS = "libnvrtc-builtins.so."
# The attributes that make up a compute capability, and the lowest one that NVRTC 13 compiles for.
_MAJOR, _MINOR, _OLDEST_FOR_13 = 75, 76, (7, 5)


@functools.cache
def preload() -> None:
    """The driver has been found. If no NVRTC is, the first compilation says what to install."""
    if sys.platform != "linux":
        return
    folders, number = _installed(), ctypes.c_int()
    try:
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuDriverGetVersion(ctypes.byref(number))
        if version := choose(list(folders), (number.value // 1000, number.value % 1000 // 10), _oldest(driver)):
            ctypes.CDLL(f"{folders[version]}/{_BUILTINS}{version[0]}.{version[1]}")
            ctypes.CDLL(f"{folders[version]}/libnvrtc.so.{version[0]}")
    except OSError:
        # A toolkit on the loader's path may still serve.
        return


def choose(versions: list[Version], driver: Version, capability: Version) -> Version | None:
    """A driver runs all the output of an NVRTC up to its own version, and the machine code of later minor ones."""
    versions = [version for version in versions if version < (13, 0) or capability >= _OLDEST_FOR_13]
    same_major = [version for version in versions if version[0] == driver[0]]
    return max((version for version in versions if version <= driver), default=min(same_major, default=None))


def _oldest(driver: ctypes.CDLL) -> Version:
    """The lowest compute capability among the GPUs."""

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        getattr(driver, function)(ctypes.byref(answer), *arguments)
        return answer.value

    devices = (ask("cuDeviceGet", ordinal) for ordinal in range(ask("cuDeviceGetCount")))
    found = ((ask("cuDeviceGetAttribute", _MAJOR, x), ask("cuDeviceGetAttribute", _MINOR, x)) for x in devices)
    return min(found, default=_OLDEST_FOR_13)


def _installed() -> dict[Version, str]:
    found: dict[Version, str] = {}
    for folder in filter(os.path.isdir, (os.path.join(root, each) for root in sys.path for each in _FOLDERS)):
        for name in os.listdir(folder):
            major, _, minor = name.removeprefix(_BUILTINS).partition(".")
            if major.isdecimal() and minor.isdecimal():
                found.setdefault((int(major), int(minor)), folder)
    return found
