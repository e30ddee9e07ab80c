#pragma once

#define FAULT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

FAULT_API void do_local_work(void);

#ifdef __cplusplus
}
#endif
