"""C++ rules with the project's compiler options, which hold in other workspaces too."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load(":batches.bzl", "batched")

CXX_OPTIONS = [
    "-std=c++20",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
    # Lets position-independent code inline and call its own functions directly.
    "-fno-semantic-interposition",
]

# Test bodies are slow to optimise and gain nothing from it.
TEST_OPTIONS = ["-O0", "-U_FORTIFY_SOURCE"]

# The environment of a test that is about the CPU.
ON_THE_CPU = {"BACKTAPE_DEVICE": "CPU:0"}

# The tag of a test that CI runs only without sanitizers. `tools/check_release asan_rest` adds them.
SANITIZED_FOR_RELEASE = "sanitized_for_release"

# buildifier: disable=native-cc-info
def own_objects(target):
    """Returns the object files of a library, without those of its dependencies."""
    return [
        file
        for linker_input in target[CcInfo].linking_context.linker_inputs.to_list()
        if linker_input.owner == target.label
        for library in linker_input.libraries
        for file in library.pic_objects or library.objects
    ]

def _if_precompiled(values):
    return select({Label("//tools/precompiled:in_use"): values, "//conditions:default": []})

def _cc_target(rule, header, copts, deps, batch = True, **kwargs):
    """Calls `rule`, with the precompiled `header` unless that is None."""
    srcs = kwargs.get("srcs")
    sources = [src for src in srcs if src.endswith(".cc")] if type(srcs) == "list" else []
    if batch and len(sources) > 1:
        others = [src for src in srcs if src not in sources]
        kwargs["srcs"] = others + batched(kwargs["name"], sources)
    if header:
        copts = copts + _if_precompiled(["-include", "$(BINDIR)/tools/precompiled/%s.inc" % header])
        deps = deps + _if_precompiled([Label("//tools/precompiled:" + header)])
    rule(copts = CXX_OPTIONS + copts, deps = deps, **kwargs)

def backtape_library(name, copts = [], deps = [], precompiled = True, **kwargs):
    """A static library.

    Args:
      name: The library.
      copts: For cc_library.
      deps: For cc_library.
      precompiled: C sources, and options that change code generation, need this off.
      **kwargs: For cc_library. `batch = False` compiles each source alone; see batches.bzl.
    """
    header = "library" if precompiled and kwargs.get("srcs") else None
    _cc_target(cc_library, header, copts, deps, name = name, linkstatic = True, **kwargs)

def backtape_binary(name, copts = [], deps = [], **kwargs):
    """A program, which is compiled as a user's would be."""
    _cc_target(cc_binary, None, copts, deps, name = name, **kwargs)

def backtape_test(
        name,
        srcs = None,
        copts = [],
        deps = [],
        size = "medium",
        any_device = False,
        **kwargs):
    """A GoogleTest program, in which a leaked tensor fails the test.

    Args:
      name: The test.
      srcs: By default <name>.cc.
      copts: For cc_test.
      deps: For cc_test.
      size: For cc_test.
      any_device: The test runs on the default device, and simulated_<name> runs it again on a
        simulated GPU. Any other test has the CPU for its default device.
      **kwargs: For cc_test.
    """
    if any_device:
        deps = deps + [Label("//c/testing/simulator")]

        # buildifier: disable=native-sh-test
        native.sh_test(
            name = "simulated_" + name,
            size = size,
            srcs = [name],
            env = {"BACKTAPE_DEVICE": "SIMULATED"},
            tags = [SANITIZED_FOR_RELEASE],
        )
    else:
        kwargs.setdefault("env", ON_THE_CPU)
    _cc_target(
        cc_test,
        "test",
        TEST_OPTIONS + copts,
        deps + [Label("//c/testing:test_main")],
        name = name,
        size = size,
        srcs = srcs or [name + ".cc"],
        **kwargs
    )

def backtape_c_test(name, size = "small", **kwargs):
    """A program in strict C99, which passes by returning 0."""
    copts = ["-std=c99", "-pedantic-errors", "-Wall", "-Wextra"]
    cc_test(name = name, size = size, copts = copts, **kwargs)

def backtape_program_test(name, size = "small", **kwargs):
    """A C++ program, compiled as a user's would be, which passes by returning 0."""
    cc_test(name = name, size = size, copts = CXX_OPTIONS, **kwargs)
