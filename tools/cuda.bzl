"""Rules for code that needs the CUDA toolkit. Depend on it under select()'s //tools:with_cuda."""

load("@backtape_cuda//:toolkit.bzl", "NVCC")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load(":batches.bzl", "batched")
load(":rules.bzl", "backtape_library", "own_objects")

# Built into Bazel 7.
_CC_INFO = CcInfo  # buildifier: disable=native-cc-info
_CC_COMMON = cc_common  # buildifier: disable=native-cc-common

# The oldest that CUDA 13 supports. The code is compiled once, to this PTX, which is embedded for
# the driver to translate on any GPU. Each architecture's machine code is assembled from it.
_PTX = "compute_75"

# Without --use_fast_math, division and square roots are IEEE's and denormals are kept.
_NVCC_OPTIONS = [
    "-x=cu",
    "-std=c++20",
    "-O2",
    "--expt-relaxed-constexpr",
    "--extended-lambda",
    # Otherwise the linker would merge our copy of CUB's functions with a program's own, which
    # launches its kernels through another copy of the runtime.
    "-DTHRUST_CUB_WRAPPED_NAMESPACE=backtape",
    "--compress-mode=size",
    "-Xfatbin=-compress-all",
    "-Xcompiler=-fPIC,-fno-semantic-interposition,-ffunction-sections,-fdata-sections",
    "-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers",
]

# `target_compatible_with` for a target that //... leaves out when there is no CUDA.
NEEDS_CUDA = select({
    Label("//tools:with_cuda"): [],
    "//conditions:default": [Label("//tools:has_cuda_toolkit")],
})

_ArchitecturesInfo = provider("The GPUs to make machine code for.", fields = ["names"])

cuda_architectures_flag = rule(
    implementation = lambda ctx: [_ArchitecturesInfo(names = ctx.build_setting_value)],
    build_setting = config.string_list(flag = True),
)

def _cuda_flag_impl(ctx):
    # Sanitizers would see neither the device's code nor the driver's.
    sanitized = ctx.var.get("backtape_sanitizer") == "on"
    enabled = ctx.build_setting_value and NVCC and not sanitized
    return [config_common.FeatureFlagInfo(value = "on" if enabled else "off")]

cuda_flag = rule(implementation = _cuda_flag_impl, build_setting = config.bool(flag = True))

# A config_setting reads a flag's own value, and so needs another target for the one derived from it.
cuda_state = rule(
    implementation = lambda ctx: [ctx.attr.flag[config_common.FeatureFlagInfo]],
    attrs = {"flag": attr.label(mandatory = True)},
)

# Runs nvcc, and lists the headers that it did not read, so that Bazel can ignore changes to them.
_COMPILE = """
set -eu
headers=$1 unused=$2
shift 2
read=$(mktemp)
trap 'rm -f "$read"' EXIT
"$@" -MD -MF "$read"
tr -s ' ' '\\n' <"$read" | sed 's|^\\./||' | sort -u | comm -13 - <(sort "$headers") >"$unused"
"""

# Succeeds if nvcc fails, and says what it should.
_REFUSE = """
expected=$1 log=$2
shift 2
! "$@" >"$log" 2>&1 && grep -qF "$expected" "$log" && exit
cat "$log" >&2
echo "nvcc should have failed with: $expected" >&2
exit 1
"""

def _context_of(ctx):
    return _CC_COMMON.merge_compilation_contexts(
        compilation_contexts = [dep[_CC_INFO].compilation_context for dep in ctx.attr.deps],
    )

def _nvcc_options(ctx, toolchain, context):
    code = ctx.attr._architectures[_ArchitecturesInfo].names + [_PTX]
    options = ctx.actions.args()
    options.add_all(_NVCC_OPTIONS)
    options.add("-ccbin", toolchain.compiler_executable)
    options.add("-gencode=arch=%s,code=[%s]" % (_PTX, ",".join(code)))
    if not ctx.label.workspace_name:
        options.add("-Werror=all-warnings")

    # Macros can change the layout of types that this code shares with the rest.
    given = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts
    options.add_all(["-DNDEBUG"] if ctx.var["COMPILATION_MODE"] == "opt" else [])
    options.add_all([option for option in given if option.startswith(("-D", "-U"))])
    options.add_all(context.defines, format_each = "-D%s")
    options.add_all(ctx.attr.local_defines, format_each = "-D%s")
    options.add("-I" + (ctx.label.workspace_root or "."))
    options.add_all(context.includes, format_each = "-I%s")

    # In a system header, nvcc lets device code call a host function, and the kernel then does
    # nothing. So only the folders of other projects may be given as system ones.
    root = ctx.label.workspace_root
    ours = [root or ".", (ctx.bin_dir.path + "/" + root).rstrip("/")]
    for folders in [context.system_includes, context.external_includes, context.quote_includes]:
        options.add_all([f for f in folders.to_list() if f not in ours], before_each = "-isystem")
    return options

def _nvcc_objects_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    context = _context_of(ctx)
    options = _nvcc_options(ctx, toolchain, context)

    # The toolkit's own headers are not inputs; its version stands for them in the action's key.
    inputs = [ctx.file._version]
    objects = []
    headers = context.headers
    header_list = ctx.actions.args().add_all(headers)
    header_list.use_param_file("%s", use_always = True).set_param_file_format("multiline")
    for source in ctx.files.srcs:
        # An archive's members have no folders, and sources in two folders may share a name.
        stem = source.short_path.removeprefix("../").replace("/", "_")
        output = ctx.actions.declare_file("_objs/%s/%s.o" % (ctx.label.name, stem))
        unused = ctx.actions.declare_file(output.basename + ".unused", sibling = output)
        ctx.actions.run(
            executable = "/bin/bash",
            arguments = ["-c", _COMPILE, "nvcc", header_list, unused.path, NVCC, options] +
                        ["--frandom-seed=" + stem, "-c", source.path, "-o", output.path],
            inputs = depset([source] + inputs, transitive = [headers, toolchain.all_files]),
            outputs = [output, unused],
            unused_inputs_list = unused,
            mnemonic = "CudaCompile",
            progress_message = "Compiling %s with nvcc" % source.short_path,
            use_default_shell_env = True,
        )
        objects.append(output)
    return [DefaultInfo(files = depset(objects))]

_NVCC_ATTRS = {
    "deps": attr.label_list(providers = [_CC_INFO]),
    "local_defines": attr.string_list(),
    "_architectures": attr.label(default = "//tools:cuda_architectures"),
    "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    "_version": attr.label(default = "@backtape_cuda//:version.txt", allow_single_file = True),
}

_nvcc_objects = rule(
    implementation = _nvcc_objects_impl,
    attrs = _NVCC_ATTRS | {"srcs": attr.label_list(allow_files = [".cc"])},
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)

def _nvcc_refusal_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    context = _context_of(ctx)
    log = ctx.actions.declare_file(ctx.label.name + ".log")
    ctx.actions.run(
        executable = "/bin/bash",
        arguments = ["-c", _REFUSE, "nvcc", ctx.attr.error, log.path, NVCC] +
                    [_nvcc_options(ctx, toolchain, context), "-c", ctx.file.src.path, "-o", "/dev/null"],
        inputs = depset([ctx.file.src, ctx.file._version], transitive = [context.headers, toolchain.all_files]),
        outputs = [log],
        mnemonic = "CudaRefusal",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([log]))]

nvcc_refusal = rule(
    implementation = _nvcc_refusal_impl,
    doc = "Builds only if nvcc, with the options of the kernels, refuses `src` with `error`.",
    attrs = _NVCC_ATTRS | {
        "error": attr.string(mandatory = True),
        "src": attr.label(mandatory = True, allow_single_file = [".cu"]),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)

# Links the runtime and the code that calls it into one object, and changes two things there.
#
# The runtime's symbols become local. Otherwise a program that has CUDA code of its own would get
# our version of the runtime in the place of the one that it was compiled for.
#
# The initialisers, which register the kernels, get a priority. Otherwise they would run after a
# program's own, and a tensor at namespace scope would find no kernel. The runtime's first has 150.
#
# GCC's unique symbols clash with other copies once they have left their groups, unless they are weak.
_SEAL = """
set -euo pipefail
ld=$1 objcopy=$2 nm=$3 runtime=$4 output=$5
shift 5
"$ld" -r --force-group-allocation -o "$output" --whole-archive "$runtime" --no-whole-archive "$@"
"$objcopy" --rename-section .init_array=.init_array.00200 \\
  $("$nm" "$output" | sed -n 's/.* u /--weaken-symbol=/p') \\
  $("$nm" --extern-only --defined-only "$runtime" | sed -n '/ DW.ref/d; s/.* . /--localize-symbol=/p') \\
  "$output"
"""

def _sealed_with_runtime_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    objects = ctx.files.objects + own_objects(ctx.attr.library)
    output = ctx.actions.declare_file(ctx.label.name + ".o")
    tools = [toolchain.ld_executable, toolchain.objcopy_executable, toolchain.nm_executable]
    ctx.actions.run_shell(
        command = _SEAL,
        arguments = tools + [file.path for file in ctx.files._runtime + [output] + objects],
        inputs = depset(ctx.files._runtime + objects, transitive = [toolchain.all_files]),
        outputs = [output],
        mnemonic = "SealCuda",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([output]))]

_sealed_with_runtime = rule(
    implementation = _sealed_with_runtime_impl,
    attrs = {
        "library": attr.label(mandatory = True, providers = [_CC_INFO]),
        "objects": attr.label(mandatory = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_runtime": attr.label(default = "@backtape_cuda//:runtime"),
    },
    toolchains = use_cpp_toolchain(),
)

def backtape_cuda_library(name, srcs, host_srcs, deps, local_defines = [], **kwargs):
    """A library that exists only in a build with CUDA, and has a private copy of the runtime.

    Args:
      name: The library.
      srcs: Compiled as CUDA by nvcc.
      host_srcs: Compiled by the C++ compiler. They may call the CUDA runtime.
      deps: What the sources include.
      local_defines: Macros for the sources.
      **kwargs: For cc_library.
    """
    part = {"target_compatible_with": NEEDS_CUDA, "visibility": ["//visibility:private"]}
    _nvcc_objects(
        name = name + "_objects",
        srcs = batched(name + "_objects", srcs),
        local_defines = local_defines,
        deps = deps,
        **part
    )
    backtape_library(
        name = name + "_host",
        srcs = batched(name + "_host", host_srcs),
        # Sealing needs machine code.
        copts = ["-fno-lto"],
        local_defines = local_defines,
        deps = deps + [Label("@backtape_cuda//:headers")],
        **part
    )
    _sealed_with_runtime(
        name = name + "_sealed",
        library = name + "_host",
        objects = name + "_objects",
        **part
    )
    backtape_library(
        name = name,
        srcs = [name + "_sealed"],
        # The runtime opens the driver when it is first called, so programs start without one.
        linkopts = ["-ldl", "-lrt", "-pthread"],
        target_compatible_with = NEEDS_CUDA,
        deps = deps,
        **kwargs
    )
