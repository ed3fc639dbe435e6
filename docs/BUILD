load("//python:rules.bzl", "backtape_python_program_test")
load("//tools:rules.bzl", "backtape_c_test", "backtape_program_test")
load(":samples.bzl", "sample_tests")

exports_files([
    "extract_samples.sh",
    "ops.md",
])

sample_tests(
    name = "c_api_samples",
    count = 2,
    language = "c",
    page = "c_api.md",
    test_rule = backtape_c_test,
    deps = ["//:c_api"],
)

sample_tests(
    name = "cpp_samples",
    count = 7,
    language = "cpp",
    page = "cpp.md",
    test_rule = backtape_program_test,
    deps = ["//:backtape"],
)

sample_tests(
    name = "layers_samples",
    count = 1,
    language = "cpp",
    page = "layers.md",
    test_rule = backtape_program_test,
    deps = ["//:backtape"],
)

sample_tests(
    name = "layers_c_samples",
    count = 1,
    language = "c",
    page = "layers.md",
    test_rule = backtape_c_test,
    deps = ["//:c_api"],
)

sample_tests(
    name = "layers_python_samples",
    count = 3,
    language = "python",
    page = "layers.md",
    test_rule = backtape_python_program_test,
)

sample_tests(
    name = "from_pytorch_samples",
    count = 2,
    language = "python",
    page = "from_pytorch.md",
    test_rule = backtape_python_program_test,
)

sample_tests(
    name = "training_samples",
    count = 1,
    language = "cpp",
    page = "training.md",
    test_rule = backtape_program_test,
    deps = ["//:backtape"],
)

sample_tests(
    name = "training_python_samples",
    count = 3,
    language = "python",
    page = "training.md",
    test_rule = backtape_python_program_test,
)

sample_tests(
    name = "adding_an_op_samples",
    count = 1,
    language = "cpp",
    page = "adding_an_op.md",
    test_rule = backtape_program_test,
    deps = ["//:backtape"],
)

sample_tests(
    name = "extending_samples",
    count = 2,
    language = "cpp",
    page = "extending.md",
    test_rule = backtape_program_test,
    deps = ["//:backtape"],
)

sample_tests(
    name = "files_cpp_samples",
    count = 1,
    language = "cpp",
    page = "files.md",
    test_rule = backtape_program_test,
    deps = ["//:backtape"],
)

sample_tests(
    name = "files_python_samples",
    count = 1,
    language = "python",
    page = "files.md",
    test_rule = backtape_python_program_test,
)

sample_tests(
    name = "distributed_cpp_samples",
    count = 1,
    language = "cpp",
    page = "distributed.md",
    test_rule = backtape_program_test,
    deps = [
        "//:backtape",
        "//:distributed",
    ],
)

sample_tests(
    name = "distributed_python_samples",
    count = 1,
    language = "python",
    page = "distributed.md",
    test_rule = backtape_python_program_test,
)

sample_tests(
    name = "gpu_samples",
    count = 1,
    language = "cpp",
    page = "gpu.md",
    test_rule = backtape_program_test,
    deps = ["//:backtape"],
)

sample_tests(
    name = "images_samples",
    count = 1,
    language = "cpp",
    page = "images.md",
    test_rule = backtape_program_test,
    deps = ["//:backtape"],
)

sample_tests(
    name = "images_python_samples",
    count = 3,
    language = "python",
    page = "images.md",
    test_rule = backtape_python_program_test,
)

sample_tests(
    name = "transforms_cpp_samples",
    count = 3,
    language = "cpp",
    page = "transforms.md",
    test_rule = backtape_program_test,
    deps = ["//:backtape"],
)

sample_tests(
    name = "transforms_c_samples",
    count = 1,
    language = "c",
    page = "transforms.md",
    test_rule = backtape_c_test,
    deps = ["//:c_api"],
)

sample_tests(
    name = "transforms_python_samples",
    count = 4,
    language = "python",
    page = "transforms.md",
    test_rule = backtape_python_program_test,
)

sample_tests(
    name = "readme_samples",
    count = 1,
    language = "cpp",
    page = "//:README.md",
    test_rule = backtape_program_test,
    deps = ["//:backtape"],
)

sample_tests(
    name = "python_samples",
    count = 6,
    language = "python",
    page = "python.md",
    test_rule = backtape_python_program_test,
)

sample_tests(
    name = "debugging_cpp_samples",
    count = 2,
    language = "cpp",
    page = "debugging.md",
    test_rule = backtape_program_test,
    deps = ["//:backtape"],
)

sample_tests(
    name = "debugging_python_samples",
    count = 4,
    language = "python",
    page = "debugging.md",
    test_rule = backtape_python_program_test,
)
