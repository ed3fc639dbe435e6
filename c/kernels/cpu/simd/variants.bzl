"""Builds the same sources once per instruction set, so that the builds cannot mix.

A linker keeps one copy of each inline function. Left alone, it could keep the AVX-512 copy of some
function of Eigen or the standard library and call it on a CPU without AVX-512. So each variant is
linked into one object, in which every symbol but its entry point is local.
"""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("//tools:rules.bzl", "backtape_library", "own_objects")

# Built into Bazel 7.
_CC_INFO = CcInfo  # buildifier: disable=native-cc-info

_AVX2 = ["-mavx2", "-mfma"]

_VARIANT_OPTIONS = {
    "avx2": _AVX2,
    "avx512": _AVX2 + ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"],
    "baseline": [],
}

_OPTIONS = [
    "-fwrapv",
    "-fno-fast-math",
    "-fno-math-errno",
    "-ffp-contract=fast",
    # Sealing needs machine code.
    "-fno-lto",
]

# ASan's own constructor has another name than a static initialiser, and is let through. It only
# calls the sanitizer's runtime, with no vector instruction.
_SEAL = """
set -eu
ld=$1 objcopy=$2 nm=$3 entry=$4 output=$5
shift 5
"$ld" -r --force-group-allocation -o "$output" "$@"
"$objcopy" --keep-global-symbol="$entry" "$output"
symbols=$("$nm" "$output")
case $symbols in *_GLOBAL__sub_I_*)
  echo "$output has a static initialiser, which would run on CPUs without its instructions" >&2
  exit 1
esac
"""

def _sealed_object_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    objects = own_objects(ctx.attr.library)
    output = ctx.actions.declare_file(ctx.label.name + ".o")
    ctx.actions.run_shell(
        command = _SEAL,
        arguments = [
            toolchain.ld_executable,
            toolchain.objcopy_executable,
            toolchain.nm_executable,
            ctx.attr.entry,
            output.path,
        ] + [file.path for file in objects],
        inputs = depset(objects, transitive = [toolchain.all_files]),
        outputs = [output],
        mnemonic = "SealVariant",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([output]))]

_sealed_object = rule(
    implementation = _sealed_object_impl,
    attrs = {
        "entry": attr.string(mandatory = True),
        "library": attr.label(mandatory = True, providers = [_CC_INFO]),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    toolchains = use_cpp_toolchain(),
)

def sealed_object(name, srcs, entry, deps, copts = [], local_defines = []):
    """Makes <name>_sealed, an object file whose only global symbol is the function `entry`."""
    backtape_library(
        name = name,
        srcs = srcs,
        precompiled = False,
        # What the compiler inlines into one loop should not depend on the others.
        batch = False,
        copts = _OPTIONS + copts + select({
            Label(":clang"): [],
            # GCC's unique symbols cannot be made local.
            "//conditions:default": ["-fno-gnu-unique"],
        }),
        local_defines = local_defines,
        tags = ["manual"],
        visibility = ["//visibility:private"],
        deps = deps,
    )
    _sealed_object(
        name = name + "_sealed",
        entry = entry,
        library = ":" + name,
        tags = ["manual"],
        visibility = ["//visibility:private"],
    )

def simd_variants(name, srcs, deps):
    """A library of sealed variants, each of which exports `backtape_fill_<variant>_kernels`.

    Args:
      name: The library.
      srcs: Sources and private headers. One defines the function BACKTAPE_VARIANT_ENTRY.
      deps: What the sources include. Code that they call there is built once, for the baseline.
    """
    for variant, options in _VARIANT_OPTIONS.items():
        entry = "backtape_fill_%s_kernels" % variant
        sealed_object(
            name = "%s_%s" % (name, variant),
            srcs = srcs,
            entry = entry,
            copts = options + select({
                Label("//tools:sanitized"): [],
                "//conditions:default": ["-O3"],
            }),
            local_defines = [
                "BACKTAPE_VARIANT_ENTRY=" + entry,
                "BACKTAPE_VARIANT_IS_BASELINE=" + ("true" if variant == "baseline" else "false"),
            ],
            deps = deps,
        )
    backtape_library(
        name = name,
        srcs = select({
            Label(":has_avx_variants"): [":%s_%s_sealed" % (name, v) for v in _VARIANT_OPTIONS],
            "//conditions:default": [":%s_baseline_sealed" % name],
        }),
        deps = deps,
    )
