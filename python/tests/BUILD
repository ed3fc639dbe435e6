load("//python:rules.bzl", "backtape_python_job_test", "backtape_python_test")

backtape_python_test(
    name = "package_test",
    srcs = glob(
        ["*_test.py"],
        exclude = [
            "simulated_gpu_test.py",
            "stubs_test.py",
        ],
    ),
)

backtape_python_job_test(
    name = "distributed_test_on_3",
    src = "distributed_test.py",
    ranks = 3,
)

# Under `bazel run`, this writes the stubs anew.
backtape_python_test(name = "stubs_test")

backtape_python_test(
    name = "simulated_gpu_test",
    srcs = [
        "array_functions_test.py",
        "array_test.py",
        "attention_test.py",
        "debugging_test.py",
        "functions_test.py",
        "fused_test.py",
        "gradients_test.py",
        "image_test.py",
        "io_test.py",
        "layers_test.py",
        "losses_test.py",
        "methods_test.py",
        "optimizers_test.py",
        "simulated_gpu_test.py",
        "tracing_test.py",
        "transforms_test.py",
    ],
    env = {"BACKTAPE_DEVICE": "SIMULATED"},
    package = "//python:simulated_package",
)
