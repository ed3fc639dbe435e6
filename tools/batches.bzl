"""Compiles a library's sources several at a time.

Most of a small file's compile time goes to instantiating and optimising the same templates as its
neighbours do. A batch does that once, and takes a third of the time. In return, the file-local
names of one library must differ.
"""

# Larger batches save little more, and leave cores idle.
_MOST_SOURCES = 10

# The #line keeps each source's own name in messages, debug information and coverage. It also
# makes GCC take the source for a header, and warn of file-local types in its classes.
_JOIN = """
output=$1
shift
exec >"$output"
printf '%s\\n' '#ifndef __clang__' '#pragma GCC diagnostic ignored "-Wsubobject-linkage"' '#endif'
for source; do printf '#line 1 "%s"\\n' "$source" && cat "$source" || exit; done
"""

def _batches_impl(ctx):
    sources = ctx.files.srcs
    count = (len(sources) + _MOST_SOURCES - 1) // _MOST_SOURCES
    outputs = []
    for index in range(count):
        members = sources[index * len(sources) // count:(index + 1) * len(sources) // count]
        output = ctx.actions.declare_file("%s_%d.cc" % (ctx.label.name, index))
        ctx.actions.run_shell(
            command = _JOIN,
            arguments = [file.path for file in [output] + members],
            inputs = members,
            outputs = [output],
            mnemonic = "JoinSources",
            use_default_shell_env = True,
        )
        outputs.append(output)
    return [DefaultInfo(files = depset(outputs))]

_batches = rule(
    implementation = _batches_impl,
    attrs = {"srcs": attr.label_list(allow_files = [".cc", ".cu"])},
)

def batched(name, sources):
    """Returns what the target `name` compiles in place of `sources`, a list of C++ files."""
    _batches(name = name + "_batch", srcs = sources, visibility = ["//visibility:private"])
    return select({
        Label("//tools:unbatched"): sources,
        "//conditions:default": [name + "_batch"],
    })
