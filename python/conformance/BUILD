load("//python:rules.bzl", "backtape_python_test")

package(default_visibility = ["//visibility:public"])

exports_files(["conformance_test.py"])

filegroup(
    name = "cases_and_runner",
    srcs = ["run.py"] + glob(["cases/*.jsonl"]),
)

backtape_python_test(
    name = "conformance_test",
    data = [":cases_and_runner"],
)

backtape_python_test(
    name = "simulated_conformance_test",
    srcs = ["conformance_test.py"],
    data = [":cases_and_runner"],
    env = {
        "BACKTAPE_DEVICE": "SIMULATED",
        "BACKTAPE_TEST_DEVICE": "GPU:0",
    },
    package = "//python:simulated_package",
)
