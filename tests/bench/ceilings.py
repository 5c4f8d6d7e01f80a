"""A model, not a measurement: whether the device kernel could keep up with an H100's memory.

A back end that only records is given each job. Its kernel is compiled by NVRTC with every loop
unrolled, and each instruction up to the exit is counted, even one that a branch would skip. The
ceiling is the time that a copy of the same bytes takes, over the time that issuing those
instructions takes. Latency and occupancy are not modelled.
"""

import ctypes
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_void_p

import memobj
from timing import judge

# An H100 SXM has 132 multiprocessors at 1.98 GHz. Each issues four instructions of a warp in a
# cycle, of which two may be for integers or comparisons.
# A copy moves about 3 TB/s.
CYCLES_PER_SECOND, BYTES_PER_SECOND, WARPS_PER_GROUP = 132 * 1.98e9, 3e12, 8
HALF_RATE = re.compile(r"V?I(ADD|MAD|ABS)|V?[IF](SETP|MNMX)|F?SEL|LOP|SHF|LEA|PRMT|SGXT|F2FP")

# The destination and the source. With scales, the narrower of the two is quantised in groups.
JOBS = [
    ("bf16:8192x8192", "f32:8192x8192"),
    ("f8_e4m3:8192x8192", "bf16:8192x8192"),
    ("f32:8192x8192:ba", "f32:8192x8192"),
    ("f16:8192x8192:ba", "f16:8192x8192"),
    ("u8:8192x8192:ba", "u8:8192x8192"),
    ("f32:32x3x224x224:nhwc", "f32:32x3x224x224"),
    ("f32:32x3x224x224:nChw16c", "f32:32x3x224x224"),
    ("bf16:8192x8192:BA16a64b2a", "bf16:8192x8192"),
    ("s8:8192x8192:BA16a64b4a", "s8:8192x8192"),
    ("s4:4096x4096", "f16:4096x4096", "f16:4096x128"),
    ("s4:4096x4096", "f16:4096x4096", "f16:4096x32"),
    ("f16:4096x4096", "s4:4096x4096", "f16:4096x128"),
    ("f16:4096x4096", "q4_0:4096x4096"),
    ("q8_0:4096x4096", "f32:4096x4096"),
    ("q4_0:4096x4096", "f16:4096x4096"),
    ("s4:8192x8192:BA16a64b2a", "s4:8192x8192"),
]
# Rows of odd lengths cannot be moved in aligned vectors.
ODD_JOBS = [
    ("u8:8191x8193:ba", "u8:8191x8193"),
    ("s8:2048x1024x3x3:OIhw4i16o4i", "s8:2048x1024x3x3"),
    ("s8:256x255x7x7:nhwc", "s8:256x255x7x7"),
    ("u4:4095x4097:ba", "u4:4095x4097"),
]

Build = CFUNCTYPE(c_int, c_void_p, c_char_p, POINTER(c_size_t))
Launch = CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(c_size_t))
Allocate = CFUNCTYPE(c_int, c_void_p, c_size_t, POINTER(c_size_t))
Ignore = CFUNCTYPE(c_int)


class Backend(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("handles", c_int),
        ("max_fill_loops", c_int),
        ("allocate", Allocate),
        ("free", Ignore),
        ("copy", Ignore),
        ("optional", c_void_p * 10),
        ("build", Build),
        ("launch", Launch),
        ("destroy_kernel", Ignore),
        ("group_size", c_int),
        ("max_argument_size", c_int),
        ("exact_floats", c_bool),
        ("pinned", c_void_p * 2),
    ]


class Recorder:
    """A device whose memory is only addresses. It notes each launch's source and groups."""

    def __init__(self) -> None:
        self.sources: list[bytes] = []
        self.launches: list[tuple[bytes, int]] = []
        self.end = 1 << 40
        ignore = Ignore(lambda: 0)
        self.backend = Backend(
            ctypes.sizeof(Backend),
            handles=2,
            allocate=Allocate(self.allocate),
            free=ignore,
            copy=ignore,
            build=Build(self.build),
            launch=Launch(self.launch),
            destroy_kernel=ignore,
            group_size=32 * WARPS_PER_GROUP,
            max_argument_size=4096,
            exact_floats=True,
        )
        self.device = memobj.create("mo_device_create", b"recorder", byref(self.backend), None)

    def allocate(self, _: int, size: int, handle: "ctypes._Pointer[c_size_t]") -> int:
        handle[0] = self.end
        self.end += -(-size // 256) * 256
        return 0

    def build(self, _: int, source: bytes, kernel: "ctypes._Pointer[c_size_t]") -> int:
        self.sources.append(source)
        kernel[0] = len(self.sources)
        return 0

    def launch(self, _: int, __: int, words: "ctypes._Pointer[c_size_t]") -> int:
        self.launches.append((self.sources[words[1] - 1], words[2]))
        return 0

    def create(self, text: str) -> memobj.Memory:
        made = memobj.create("mo_memory_create_from_text", text.encode(), 0, None, self.device, 0)
        return memobj.Memory(made)


def compile_kernel(source: bytes) -> bytes:
    nvrtc = ctypes.CDLL(os.path.join(os.environ["PEERS"], "lib/libnvrtc.so"))
    program, size = c_void_p(), c_size_t()
    options = (c_char_p * 3)(b"--gpu-architecture=sm_90", b"--fmad=false", b"-w")
    nvrtc.nvrtcCreateProgram(byref(program), source, b"memobj.cu", 0, None, None)
    if nvrtc.nvrtcCompileProgram(program, len(options), options):
        raise RuntimeError("NVRTC cannot compile the kernel")
    nvrtc.nvrtcGetCUBINSize(program, byref(size))
    code = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetCUBIN(program, code)
    nvrtc.nvrtcDestroyProgram(byref(program))
    return code.raw


def count_cycles(source: bytes, warp: int) -> float:
    """The cycles that one warp of a tile of the first nest, which has most tiles, takes to issue.

    Subroutines are for rare values, and are left out.
    """
    source = re.sub(rb"try_tile_[1-9]\(work, tile\) \|\|", b"", source)
    source = source.replace(b"threadIdx.x", b"(threadIdx.x %% 128 + %d)" % (warp // 4 * 128))
    with tempfile.NamedTemporaryFile() as file:
        file.write(compile_kernel(source.replace(b"unroll 1", b"unroll")))
        file.flush()
        disassembler = os.path.join(os.environ["PEERS"], "../nvdisasm/bin/nvdisasm")
        text = subprocess.check_output([disassembler, "-c", file.name], text=True)
    names = re.findall(r"/\*\w{4,}\*/\s+(?:@\S+ )?(\w+)", text[: text.rindex("EXIT")])
    return max(len(names) / 4, sum(bool(HALF_RATE.match(name)) for name in names) / 2)


def prepare(recorder: Recorder, texts: tuple[str, ...]) -> tuple[Callable[[], None], int]:
    """Gives the job's call, and the bytes that it moves."""
    dst, src, *scales = objects = [recorder.create(text) for text in texts]
    size = sum(each.size for each in objects)
    if not scales:
        return lambda: memobj.reorder(dst, src), size
    group = [1, 4096 // int(texts[2].rpartition("x")[2])]
    rule, name = (memobj.ABSMAX, "mo_quantize") if dst.size < src.size else (0, "mo_dequantize")
    stream = memobj.create("mo_stream_create", recorder.device)
    how = memobj.quant(rule, group, *scales)
    return lambda: memobj.call(name, dst, src, byref(how), stream), size


def report(title: str, jobs: Sequence[tuple[str, ...]]) -> None:
    recorder, ceilings = Recorder(), []
    print(f"\nA MODEL of an H100, as a share of a copy's bandwidth: {title}. No GPU ran this.")
    print(f"{'ceiling':>8} {'launches':>8}")
    for job in jobs:
        run, size = prepare(recorder, job)
        recorder.launches.clear()
        run()
        # Some steps occupy only the first half of a group.
        cycles = sum(
            (count_cycles(source, 0) + count_cycles(source, 4)) / 2 * groups
            for source, groups in recorder.launches
        )
        seconds = cycles * WARPS_PER_GROUP / CYCLES_PER_SECOND
        ceilings.append(min(1, size / BYTES_PER_SECOND / seconds))
        scales = f", scales {job[2]}" if job[2:] else ""
        print(f"{ceilings[-1]:8.0%} {len(recorder.launches):8}  {job[1]} to {job[0]}{scales}")
    judge("modelled, geometric mean", statistics.geometric_mean(ceilings), 0.9)
    judge("modelled, lowest", min(ceilings), 0.6)


report("regular jobs", JOBS)
report("odd rows", ODD_JOBS)
