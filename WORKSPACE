workspace(name = "backtape")

load("//third_party:dependencies.bzl", "backtape_dependencies")

backtape_dependencies()

load("//third_party:conda.bzl", "conda_package")

# Only tests that start jobs use it, and it is installed when the first of those is built.
conda_package(
    name = "backtape_openmpi",
    build_file = "//third_party:openmpi.BUILD",
    environment = "mpi",
    links = {
        "include/mpi.h": "include/mpi.h",
        "include/mpi_portable_platform.h": "include/mpi_portable_platform.h",
    },
)

load("//third_party:python.bzl", "python_repository")

python_repository(name = "backtape_python")
