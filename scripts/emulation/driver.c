// The calls by which CHAP asks NVIDIA's driver whether there is a GPU.

#include <string.h>

int cuInit(int flags) { return 0; }
int cuDeviceGet(int* device, int number) { return *device = 0; }
int cuDeviceGetName(char* name, int length, int device) { return !strncpy(name, "emulated", length); }
int cuDeviceGetAttribute(int* value, int attribute, int device) { return !(*value = 9); }
int cuDevicePrimaryCtxRetain(void** context, int device) { return 0; }
