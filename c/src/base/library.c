#include "tenon/library.h"

const char *tn_version(void) {
    return TN_VERSION;
}

uint32_t tn_abi_version(void) {
    return TN_ABI_VERSION;
}
