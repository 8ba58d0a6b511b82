"""A disk whose power can be cut: ext4 in a file of the test's own, on a loop device.

The file gets only what the kernel has written out, so a copy of it is what a power cut leaves.
Mounting the copy replays its journal, as the next boot would.
"""

import os
import shutil
import subprocess

import pytest

MKFS = shutil.which("mkfs.ext4", path="/usr/sbin:/sbin")
needs_loop_devices = pytest.mark.skipif(
    not (MKFS and os.geteuid() == 0 and os.path.exists("/dev/loop-control")),
    reason="cutting the power needs root, mkfs.ext4 and loop devices",
)
# The kernel then writes nothing out early of its own accord, which would hide a missing sync.
_OPTIONS = "loop,commit=600,noauto_da_alloc"


class Disk:
    def __init__(self, folder):
        self._folder = folder
        self._image = folder / "disk.img"
        self._mounted = []
        subprocess.run([MKFS, "-q", "-b", "4096", self._image, "64M"], check=True)
        self.path = self._mount(self._image)

    def cut(self):
        """The folder in which the disk is found after a power cut now. This one goes on."""
        copy = self._folder / f"cut-{len(self._mounted)}.img"
        subprocess.run(["cp", "--sparse=always", self._image, copy], check=True)
        return self._mount(copy)

    def close(self):
        for place in self._mounted:
            subprocess.run(["umount", "--lazy", place], check=True)

    def _mount(self, image):
        place = image.with_suffix("")
        place.mkdir()
        subprocess.run(["mount", "-o", _OPTIONS, image, place], check=True)
        self._mounted.append(place)
        return place
