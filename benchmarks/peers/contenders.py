"""The programs that are compared: backtape's, and the peers', which are installed on first use.

The peers come from conda-forge into the user's cache, with micromamba, mamba or conda.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "backtape-peers"
WORKLOADS = ["chain", "mlp_small", "mlp_large", "cnn", "transformer", "pinn", "warp", "matmul"]
LIBTORCH = {
    "libtorch-mkl": ["libtorch=2.14.1=cpu_mkl*"],
    "libtorch-openblas": ["libtorch=2.13.0=cpu_generic*", "libblas=*=*openblas"],
}
JAX = ["python=3.12", "jax=0.10.2", "jaxlib=0.10.2=cpu*"]
# Peers run faster when glibc keeps freed memory. backtape gets no such help: its users would not
# set it.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}
LIBTORCH_ON_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


@dataclass(frozen=True)
class Contender:
    """A program that takes benchmarks' names and prints "name median_microseconds" for each."""

    command: list[str | Path]
    threads: int
    variables: dict[str, str] = field(default_factory=dict)

    def run(self, *names: str) -> dict[str, float]:
        """Returns its figures, on as many cores as it has threads, the same ones for everyone."""
        cores = sorted(os.sched_getaffinity(0))[: self.threads]
        output = subprocess.check_output(
            [*self.command, *names],
            text=True,
            env=os.environ | self.variables,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        return {name: float(figure) for name, figure in map(str.split, output.splitlines())}


def _environment(name: str, packages: list[str]) -> Path:
    prefix = CACHE / name
    if not (prefix / "ready").exists():
        installer = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        if installer is None:
            sys.exit("installing the peers needs micromamba, mamba or conda on PATH")
        channel = ["--override-channels", "--channel", "conda-forge"]
        command = [installer, "create", "--yes", "--quiet", "--prefix", str(prefix), *channel]
        subprocess.run([*command, *packages], check=True)
        (prefix / "ready").touch()
    return prefix


def _libtorch_binary(build: str, source: Path) -> Path:
    prefix = _environment(build, LIBTORCH[build])
    inputs = [source, HERE.parent / "sweep_cases.h", HERE.parent / "timing.h"]
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, inputs))).hexdigest()
    binary = prefix / f"{source.stem}-{digest[:12]}"
    if not binary.exists():
        folders = [HERE.parents[1], prefix / "include", prefix / "include/torch/csrc/api/include"]
        includes = [f"-I{folder}" for folder in folders]
        linking = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-Wl,--no-as-needed"]
        libraries = ["-ltorch", "-ltorch_cpu", "-lc10"]
        command = ["g++", "-std=c++20", "-O2", str(source), *includes, *linking, *libraries]
        subprocess.run([*command, "-o", binary], check=True)
    return binary


def libtorch(source: str, threads: int, variables: dict[str, str]) -> dict[str, Contender]:
    """Returns a source file of this folder as built against each of LIBTORCH, by name."""
    return {
        build: Contender([_libtorch_binary(build, HERE / source), str(threads)], threads, variables)
        for build in LIBTORCH
    }


def jax(threads: int) -> Contender:
    """Returns the workloads in JAX, with each whole step compiled."""
    python = _environment("jax", JAX) / "bin/python"
    return Contender([python, HERE / "jax_steps.py"], threads, KEEP_MEMORY)


def backtape(binary: str, threads: int, *flags: str) -> Contender:
    """Returns one of our own programs, on the CPU."""
    return Contender([binary, str(threads), *flags], threads, {"BACKTAPE_DEVICE": "CPU:0"})
