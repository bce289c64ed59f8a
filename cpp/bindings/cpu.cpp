// Asks the CPU which builds of the extension it can run. Compiled for the baseline.
#include <Python.h>

#if defined(__x86_64__)
#define HAS(feature) __builtin_cpu_supports(feature)
#else
#define HAS(feature) false
#endif

PyMODINIT_FUNC PyInit__cpu() {
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "_cpu", {}, -1, {}, {}, {}, {}, {}};
  const bool avx2 = HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2");
  const bool avx512 = avx2 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") &&
                      HAS("avx512dq") && HAS("avx512vl");
  const char* variants = avx512 ? "avx512 avx2 baseline" : avx2 ? "avx2 baseline" : "baseline";
  PyObject* module = PyModule_Create(&definition);
  if (module && PyModule_AddStringConstant(module, "variants", variants) < 0) Py_CLEAR(module);
  return module;
}
