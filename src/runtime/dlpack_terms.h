// What both the C API and compiled libraries take DLPack's codes to mean.
#pragma once

#include <dlpack/dlpack.h>
#include <stdbool.h>

enum { TN_DL_BOOL = 6 }; // since DLPack 0.8

// Pinned and managed memory are the host's too.
static inline bool tn_host_can_read(DLDevice device) {
    return device.device_type == kDLCPU || device.device_type == kDLCUDAHost || device.device_type == kDLROCMHost ||
           device.device_type == kDLCUDAManaged;
}
