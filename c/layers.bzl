"""The library's folders, in an order in which each depends only on those before it.

A folder that is missing here can depend on none of the others. So the list is always whole, and
c/eager/origins.cc uses it to tell the library's lines from a user's.
"""

LAYERS = [
    "core",
    "eager",
    "tensor",
    "ops",
    "kernels",
    "experimental",
    "runtime",
    "autodiff",
    "tracing",
    "diagnosis",
    "nn",
    "io",
    "distributed",
    "api",
]

def later_layers():
    """The packages that may depend on the calling one.

    Returns:
      A visibility: the package's own layer, the later ones, and the tests.
    """
    layer = native.package_name().split("/")[1]
    if layer not in LAYERS:
        fail("c/%s is not listed in c/layers.bzl" % layer)
    folders = LAYERS[LAYERS.index(layer):] + ["testing"]
    return ["//c:__pkg__"] + ["//c/%s:__subpackages__" % folder for folder in folders]
