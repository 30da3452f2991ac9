"""Loads the NVRTC that pip installed, which is not on the loader's path. Rust then finds it by its name."""

import ctypes
import functools
import os
import sys

Version = tuple[int, int]

# Where the wheels for CUDA 13 and 12 put it.
_FOLDERS = ("nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib")
_BUILTINS = "libnvrtc-builtins.so."


@functools.cache
def preload() -> None:
    """The driver has been found. If no NVRTC is, the first compilation says what to install."""
    if sys.platform != "linux":
        return
    folders, number = _installed(), ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(number))
        if version := choose(list(folders), (number.value // 1000, number.value % 1000 // 10)):
            ctypes.CDLL(f"{folders[version]}/{_BUILTINS}{version[0]}.{version[1]}")
            ctypes.CDLL(f"{folders[version]}/libnvrtc.so.{version[0]}")
    except OSError:
        # A toolkit on the loader's path may still serve.
        return


def choose(versions: list[Version], driver: Version) -> Version | None:
    """A driver runs all the output of an NVRTC up to its own version, and the machine code of later minor ones."""
    same_major = [version for version in versions if version[0] == driver[0]]
    return max((version for version in versions if version <= driver), default=min(same_major, default=None))


def _installed() -> dict[Version, str]:
    found: dict[Version, str] = {}
    for folder in filter(os.path.isdir, (os.path.join(root, each) for root in sys.path for each in _FOLDERS)):
        for name in os.listdir(folder):
            major, _, minor = name.removeprefix(_BUILTINS).partition(".")
            if major.isdecimal() and minor.isdecimal():
                found.setdefault((int(major), int(minor)), folder)
    return found
