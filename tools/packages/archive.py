"""The release archive: headers, libraries, and the files that CMake and pkg-config look for."""

import platform
import re
from pathlib import Path

from packages.checkout import ROOT, built, files_under, notices, output_of, version
from packages.containers import write_tar

# Users include each as <backtape/NAME>, whichever folder it is in.
_PUBLIC_HEADERS = [
    "c/backtape.h",
    "c/c_api.h",
    "c/c_api_distributed.h",
    "c/distributed.h",
    "c/testing/gradient_matchers.h",
]

_SHARED_LIBRARY = "libbacktape.so.1"
_STATIC_LIBRARIES = ["libbacktape.a", "libbacktape_cxx.a"]

_OWN_INCLUDE = re.compile(r'^(\s*#\s*include\s*)"(c/[^"]+)"', re.MULTILINE)


def _installed_name(header: str) -> str:
    inside = Path(header).name if header in _PUBLIC_HEADERS else header.removeprefix("c/")
    return f"backtape/{inside}"


def _headers() -> dict[str, bytes]:
    """Returns the public headers and all that they include, with backtape/ in place of c/."""
    texts: dict[str, str] = {}
    pending = set(_PUBLIC_HEADERS)
    while pending:
        header = pending.pop()
        texts[header] = (ROOT / header).read_text(encoding="utf-8")
        pending |= {match[2] for match in _OWN_INCLUDE.finditer(texts[header])} - texts.keys()

    def rewrite(include: re.Match[str]) -> str:
        return f'{include[1]}"{_installed_name(include[2])}"'

    return {
        f"include/{_installed_name(header)}": _OWN_INCLUDE.sub(rewrite, text).encode()
        for header, text in texts.items()
    }


def _package_descriptions() -> dict[str, bytes]:
    templates = files_under(Path(__file__).with_name("archive_files"), "")
    return {
        name: file.read_bytes().replace(b"@VERSION@", version().encode())
        for name, file in templates.items()
    }


def write_archive(folder: Path) -> Path:
    """Builds the archive into `folder`, and returns it."""
    libraries = [_SHARED_LIBRARY, *_STATIC_LIBRARIES]
    with built(*(f"//c/api:{name}" for name in libraries)) as outputs:
        abseil = Path(output_of(ROOT / "tools/environment", "libraries"), "include/absl")
        contents: dict[str, bytes | Path] = {
            **_headers(),
            # Only the C++ API's users get this folder on their include path.
            **files_under(abseil, "include/backtape/abseil/absl/"),
            f"lib/{_SHARED_LIBRARY}": outputs / "c/api" / _SHARED_LIBRARY,
            # As bytes, since Bazel marks every output as executable.
            **{
                f"lib/{name}": (outputs / "c/api" / name).read_bytes() for name in _STATIC_LIBRARIES
            },
            **_package_descriptions(),
            **notices("share/doc/backtape/licenses/"),
        }
        stem = f"backtape-{version()}-linux-{platform.machine()}"
        return write_tar(folder, stem, contents, {"lib/libbacktape.so": _SHARED_LIBRARY})
