// Memory and time of loading published weights into a model that is built from layers.
//
//   loading MODEL.safetensors
//
// The model has a `nn::Dense` for each matrix in the file, and a plain variable for each other
// tensor, all in float32. A second model has only plain variables. Memory is the process's resident
// set, above what it was at the start.

#include <backtape/backtape.h>

#include <cstdint>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <functional>
#include <map>
#include <string>

namespace backtape {
namespace {

constexpr double kMebibyte = 1 << 20;

// A figure of /proc/self/status, in MiB.
double ProcessFigure(const std::string& key) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key)) return std::stod(line.substr(key.size())) / 1024;
  }
  return 0;
}

absl::StatusOr<std::map<std::string, Shape>> ShapesIn(const std::string& path) {
  const absl::StatusOr<TensorFile> file = LoadSafetensors(path);
  if (!file.ok()) return file.status();
  std::map<std::string, Shape> shapes;
  for (const auto& [name, tensor] : file->tensors) shapes[name] = tensor.shape();
  return shapes;
}

NamedVariables BuildModel(const std::map<std::string, Shape>& shapes, bool has_layers) {
  NamedVariables model;
  for (const auto& [name, shape] : shapes) {
    model.push_back({name, has_layers && shape.size() == 2
                               ? nn::Dense(shape[1], shape[0], {.bias = false}).weight
                               : Variable(Ones(shape))});
  }
  return model;
}

absl::Status Run(const std::string& path) {
  const auto shapes = ShapesIn(path);
  if (!shapes.ok()) return shapes.status();
  ReleasePooledMemory(CpuDevice());
  const double baseline = ProcessFigure("VmRSS:");

  absl::Status status;
  const auto measure = [&](const char* step, const std::function<absl::Status()>& run) {
    // This resets the peak to the present size.
    std::ofstream("/proc/self/clear_refs") << 5;
    const std::clock_t start = std::clock();
    status.Update(run());
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    std::printf("%-28s %8.0f %12.0f %11.3f\n", step, ProcessFigure("VmHWM:") - baseline,
                ProcessFigure("VmRSS:") - baseline, seconds);
  };
  std::printf("%-28s %8s %12s %11s\n", "", "Peak MiB", "Resident MiB", "CPU seconds");
  NamedVariables model;
  measure("Build from layers", [&] {
    model = BuildModel(*shapes, /*has_layers=*/true);
    return absl::OkStatus();
  });
  measure("Load", [&] { return LoadWeights(path, model); });
  measure("Load over those values", [&] { return LoadWeights(path, model); });

  model.clear();
  ReleasePooledMemory(CpuDevice());
  measure("Build from ones, and load", [&] {
    model = BuildModel(*shapes, /*has_layers=*/false);
    return LoadWeights(path, model);
  });

  int64_t elements = 0;
  for (const auto& [name, variable] : model) elements += variable.num_elements();
  std::printf("The weights take %.0f MiB\n", static_cast<double>(elements) * 4 / kMebibyte);
  return status;
}

}  // namespace
}  // namespace backtape

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: loading MODEL.safetensors\n");
    return 2;
  }
  const absl::Status status = backtape::Run(argv[1]);
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
