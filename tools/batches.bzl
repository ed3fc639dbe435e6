"""Compiles a library's sources several at a time.

Most of a small file's compile time goes to instantiating and optimising the same templates as its
neighbours do. A batch does that once, and takes a third of the time. In return, the file-local
names of one batch must differ.

A file's batch follows from its name alone, so an edit or a new file leaves the other batches as
they are. The files of a family of ops go with those of related families, and the library's other
sources make one more batch.
"""

# A family that is not listed has a batch of its own.
_RELATED_FAMILIES = {
    "arithmetic": ["arithmetic", "complex", "elementwise", "logic", "piecewise"],
    "functions": ["activation", "power", "special", "trigonometric"],
    "images": ["convolution", "image", "pooling"],
    "moves": ["array", "band", "gather", "join", "position", "slice", "sort", "transpose"],
    "products": ["attention", "factorization", "matmul"],
    "reductions": ["normalization", "reduction", "softmax"],
    "scans": ["cumulative", "recurrent", "segment"],
    "state": ["optimizer", "random", "variable"],
}

_FAMILY_SUFFIXES = ["grad.cc", "kernels.cc", "ops.cc", "rows.cc"]

def _batch_of(source):
    family, _, suffix = source.basename.partition("_")
    if suffix not in _FAMILY_SUFFIXES:
        return "others"
    for batch, families in _RELATED_FAMILIES.items():
        if family in families:
            return batch
    return family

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
    batches = {}
    for source in ctx.files.srcs:
        batches.setdefault(_batch_of(source), []).append(source)
    outputs = []
    for batch, members in batches.items():
        output = ctx.actions.declare_file("%s_%s.cc" % (ctx.label.name, batch))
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
    attrs = {"srcs": attr.label_list(allow_files = [".cc"])},
)

def batched(name, sources):
    """Returns what the target `name` compiles in place of `sources`, a list of C++ files."""
    _batches(name = name + "_batch", srcs = sources, visibility = ["//visibility:private"])
    return select({
        Label("//tools:unbatched"): sources,
        "//conditions:default": [name + "_batch"],
    })
