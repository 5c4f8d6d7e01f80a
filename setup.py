"""Builds the Python extension, with its own copy of both libraries and of the tool."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError


def ask_pkg_config(option: str, otherwise: list[str]) -> list[str]:
    if not shutil.which("pkg-config"):
        return otherwise
    answer = subprocess.run(["pkg-config", option, "yajl"], capture_output=True, text=True)
    return otherwise if answer.returncode else answer.stdout.split()


class BuildExtension(build_ext):
    def can_link(self, header: str, call: str, compiling: list[str], linking: list[str]) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text(f"#include <{header}>\nint main(void) {{ return !{call}; }}\n")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=compiling)
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=linking)
            except (CompileError, LinkError):
                return False
        return True

    def add_yajl(self, extension: Extension) -> None:
        compiling, linking = ask_pkg_config("--cflags", []), ask_pkg_config("--libs", ["-lyajl"])
        if self.can_link("yajl/yajl_gen.h", "yajl_gen_alloc(0)", compiling, linking):
            extension.extra_compile_args += [*compiling, "-DMO_HAVE_YAJL"]
            extension.extra_link_args += linking
        else:
            self.warn("without YAJL (Debian: libyajl-dev), safetensors is left out")

    def get_ext_filename(self, name: str) -> str:
        """From 3.15 on, the usual suffix names the platform too, and older Pythons miss it."""
        return re.sub(r"\.abi3-[\w-]+\.so$", ".abi3.so", super().get_ext_filename(name))

    def build_extension(self, extension: Extension) -> None:
        # MEMOBJ_JANSSON is the older name.
        if os.environ.get("MEMOBJ_YAJL", os.environ.get("MEMOBJ_JANSSON")) != "0":
            self.add_yajl(extension)
        # iconv is a library of its own on macOS, and in a conda environment that has its header.
        if sys.platform != "win32" and not self.can_link("iconv.h", 'iconv_open("", "")', [], []):
            extension.libraries.append("iconv")
        compile_some = self.compiler.compile

        # setuptools would compile one file at a time.
        def compile_all(sources: list[str], **options: object) -> list[str]:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return list(pool.map(lambda source: compile_some([source], **options)[0], sources))

        self.compiler.compile = compile_all
        super().build_extension(extension)


# The library is measured at -O2, and Python's own flags would add -O3 and debug data.
optimising = [] if "CFLAGS" in os.environ else ["-O2", "-g0"]
# A free-threaded Python has no stable ABI that goes back to 3.11.
is_stable = not sysconfig.get_config_var("Py_GIL_DISABLED")
setup(
    version=".".join(
        re.findall(r"#define MO_VERSION_\w+ (\d+)", Path("include/memobj/version.h").read_text())
    ),
    ext_modules=[
        Extension(
            "memobj._core",
            sorted(
                [
                    *glob("python/extension/*.c"),
                    *glob("lib/*/*.c"),
                    *glob("weights/*.c"),
                    *(set(glob("tools/**/*.c", recursive=True)) - {"tools/main.c"}),
                ]
            ),
            include_dirs=["include", "lib", "tools"],
            define_macros=[("MO_API", "")],
            extra_compile_args=["-std=c11", "-pthread", "-fvisibility=hidden", *optimising],
            extra_link_args=["-pthread"],
            libraries=[] if sys.platform == "win32" else ["m", "dl"],
            py_limited_api=is_stable,
        )
    ],
    cmdclass={"build_ext": BuildExtension},
    options={
        "bdist_wheel": {"py_limited_api": "cp311"} if is_stable else {},
        "build": {"build_base": "build/python"},
        "build_ext": {"force": True},
    },
)
