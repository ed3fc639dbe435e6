"""A private copy of a part of zlib, so that programs need none and may link their own."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

_SEAL = """
set -euo pipefail
ld=$1 objcopy=$2 archive=$3 output=$4
shift 4
"$ld" -r $(printf -- '-u %s ' "$@") -o "$output" "$archive"
"$objcopy" $(for name; do
  echo "--redefine-sym=$name=backtape_$name --keep-global-symbol=backtape_$name"
done) "$output"
"""

def _sealed_zlib_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    output = ctx.actions.declare_file(ctx.label.name + ".o")
    ctx.actions.run_shell(
        command = _SEAL,
        arguments = [
            toolchain.ld_executable,
            toolchain.objcopy_executable,
            ctx.file._archive.path,
            output.path,
        ] + ctx.attr.functions,
        inputs = depset([ctx.file._archive], transitive = [toolchain.all_files]),
        outputs = [output],
        mnemonic = "SealZlib",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([output]))]

sealed_zlib = rule(
    implementation = _sealed_zlib_impl,
    doc = "An object file whose only global symbols are `functions`, each as backtape_NAME.",
    attrs = {
        "functions": attr.string_list(mandatory = True),
        "_archive": attr.label(default = "@backtape_zlib//:libz.a", allow_single_file = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    toolchains = use_cpp_toolchain(),
)
