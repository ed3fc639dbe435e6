"""Rules that build the Python package and test it. third_party/python.bzl picks the interpreters."""

load("@backtape_python//:interpreters.bzl", "EXTENSION_SUFFIXES", "TEST_INTERPRETER")
load("//c/distributed:jobs.bzl", "job_test")
load("//tools:rules.bzl", "ON_THE_CPU", "backtape_binary")

def _package_folder_impl(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    arguments = [folder.path + "/backtape"]
    for file in ctx.files.srcs:
        arguments += [file.path, file.short_path.partition("python/backtape/")[2]]
    for module, name in ctx.attr.modules.items():
        arguments += [module.files.to_list()[0].path, name]
    ctx.actions.run_shell(
        inputs = ctx.files.srcs + ctx.files.modules,
        outputs = [folder],
        arguments = arguments,
        command = 'to=$1; shift; while (($#)); do install -D "$1" "$to/$2" || exit; shift 2; done',
        mnemonic = "PythonPackage",
        use_default_shell_env = True,
    )
    return DefaultInfo(files = depset([folder]), runfiles = ctx.runfiles([folder]))

_package_folder = rule(
    implementation = _package_folder_impl,
    attrs = {
        "modules": attr.label_keyed_string_dict(doc = "Extension module to its file name."),
        "srcs": attr.label_list(allow_files = True),
    },
)

def backtape_python_package(name, deps = [], exports = Label("//python/native:exports.lds"), testonly = False, visibility = None):
    """A folder for PYTHONPATH that holds `backtape/`, with an extension module per interpreter.

    Args:
      name: of the target and the folder.
      deps: further C++ libraries to link. Nothing refers to them, so they need `alwayslink`.
      exports: the version script that lists what the modules export.
      testonly: as for any rule.
      visibility: as for any rule.
    """
    modules = {}
    for tag, suffix in EXTENSION_SUFFIXES.items():
        module = "%s.%s.so" % (name, tag)
        modules[module] = "_native" + suffix
        backtape_binary(
            name = module,
            testonly = testonly,
            additional_linker_inputs = [exports],
            linkopts = ["-Wl,--version-script=$(location %s)" % exports],
            linkshared = True,
            tags = ["no_sanitizer"],
            deps = deps + [Label("//python/native:" + tag)],
        )
    _package_folder(
        name = name,
        testonly = testonly,
        srcs = [Label("//python:sources")],
        modules = modules,
        tags = ["no_sanitizer"],
        visibility = visibility,
    )

def backtape_python_test(
        name,
        srcs = None,
        package = Label("//python:package"),
        data = [],
        env = {},
        tags = [],
        size = "small",
        **kwargs):
    """Runs pytest on `srcs`, <name>.py by default, with a `backtape_python_package` importable."""
    srcs = srcs or [name + ".py"]

    # buildifier: disable=native-sh-test
    native.sh_test(
        name = name,
        size = size,
        srcs = [Label("//python:run_pytest.sh")],
        args = ["$(rootpath %s)" % src for src in srcs],
        data = srcs + data + [package],
        env = ON_THE_CPU | env | {"PACKAGE": "$(rootpath %s)" % package, "PYTHON": TEST_INTERPRETER},
        tags = tags + ["no_sanitizer"],
        **kwargs
    )

def backtape_python_program_test(name, srcs, tags = []):
    """Runs a program with the package importable. It passes by exiting with 0."""
    backtape_python_test(name = name, srcs = srcs, env = {"PLAIN_PROGRAM": "1"}, tags = tags)

def backtape_python_job_test(name, src, ranks):
    """Runs pytest on `src` in every rank of a job."""
    package = Label("//python:package")
    job_test(
        name = name,
        program = Label("//python:run_pytest.sh"),
        ranks = ranks,
        args = ["$(rootpath %s)" % src],
        data = [src, package],
        env = {"PACKAGE": "$(rootpath %s)" % package, "PYTHON": TEST_INTERPRETER},
    )
