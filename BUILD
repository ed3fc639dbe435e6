package(default_visibility = ["//visibility:public"])

exports_files([
    ".bazelrc",
    "README.md",
])

# The static library, for #include <backtape/backtape.h>.
alias(
    name = "backtape",
    actual = "//c:backtape",
)

# Training on several machines, for #include <backtape/distributed.h>. It needs no MPI to build.
alias(
    name = "distributed",
    actual = "//c:distributed",
)

# GoogleTest matchers, for #include <backtape/gradient_matchers.h>.
alias(
    name = "gradient_matchers",
    testonly = True,
    actual = "//c/testing:gradient_matchers",
)

# The static library, for #include <backtape/c_api.h>.
alias(
    name = "c_api",
    actual = "//c:c_api",
)

# One archive with both APIs and all that they use.
alias(
    name = "libbacktape_cxx.a",
    actual = "//c/api:cxx_archive",
)

# The C API as an archive whose only global symbols are its functions.
alias(
    name = "libbacktape.a",
    actual = "//c/api:archive",
    tags = ["no_sanitizer"],
)

# The C API as a shared library, whose soname is libbacktape.so.1.
alias(
    name = "libbacktape.so",
    actual = "//c/api:libbacktape.so.1",
)
