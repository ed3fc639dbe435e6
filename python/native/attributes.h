// Attributes, from Python values and back.

#ifndef BACKTAPE_PYTHON_NATIVE_ATTRIBUTES_H_
#define BACKTAPE_PYTHON_NATIVE_ATTRIBUTES_H_

#include <cstdint>
#include <forward_list>
#include <string>
#include <vector>

#include "c/c_api.h"
#include "python/native/interpreter.h"

namespace backtape::internal {

// Converts values, and owns the memory that the results point to.
class AttributeStorage {
 public:
  // `value` as an attribute of `kind`; None stands for the default. `owner` and `name` are for
  // error messages.
  BT_Attribute Convert(nb::handle value, int64_t kind, const char* owner, const char* name);

  // Likewise for a tuple of (name, kind, value).
  std::vector<BT_NamedAttribute> ConvertOptions(const nb::tuple& options, const char* owner);

 private:
  // Fills in `attribute`, given its kind, if `value` is of the plain Python type for that.
  bool ReadPlain(PyObject* value, BT_Attribute& attribute);

  std::forward_list<std::vector<int64_t>> lists_;
  std::forward_list<std::string> strings_;
};

// None for BT_ATTRIBUTE_DEFAULT, and a dtype's name for a dtype.
nb::object AttributeToPython(const BT_Attribute& attribute);

// Likewise for the one that `get(owner, key, &attribute)` gives.
nb::object AttributeToPython(auto get, const auto* owner, auto key) {
  BT_Attribute attribute;
  get(owner, key, &attribute);
  return AttributeToPython(attribute);
}

}  // namespace backtape::internal

#endif  // BACKTAPE_PYTHON_NATIVE_ATTRIBUTES_H_
