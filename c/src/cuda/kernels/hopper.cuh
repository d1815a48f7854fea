/* The asynchronous instructions of sm_90a. Shared memory goes by its 32-bit address. */
#pragma once

#include "cuda/kernels/tensor_core.cuh"

inline void barrier_create(u32 barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals));
}

/* Makes new barriers known to the copy engine, and to blocks that then call cluster_wait. */
inline void barriers_publish() {
    asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::
                     : "memory");
}

/* Arrives, and holds the barrier until these bytes have come too. */
inline void barrier_expect(u32 barrier, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

inline void barrier_arrive(u32 barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

inline void barrier_wait(u32 barrier, int phase) {
    asm volatile("{ .reg .pred done;\n"
                 "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "@!done bra again; }" ::"r"(barrier),
                 "r"(phase & 1)
                 : "memory");
}

inline void copy_bulk(u32 destination, const void *source, u32 bytes, u32 barrier) {
    barrier_expect(barrier, bytes);
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];" ::"r"(destination),
                 "l"(source), "r"(bytes), "r"(barrier)
                 : "memory");
}

inline void prefetch(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

inline void cluster_arrive() {
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
}

inline void cluster_wait() {
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}

/* Stores in a block of the cluster, where the bytes count towards a barrier. */
inline void send(int block, u32 address, const pack<f32, 4> &values, u32 barrier) {
    asm volatile("{ .reg .b32 to, signal;\n"
                 "mapa.shared::cluster.u32 to, %0, %1; mapa.shared::cluster.u32 signal, %6, %1;\n"
                 "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
                 " [to], {%2, %3, %4, %5}, [signal]; }" ::"r"(address),
                 "r"(block), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]),
                 "r"(barrier)
                 : "memory");
}

inline void products_begin() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

inline void products_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Keeps the compiler from moving a use of the registers across this point. */
template <int N> inline void pin(f32 (&sums)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++) {
        asm volatile("" : "+f"(sums[i])::"memory");
    }
}

inline void products_wait() {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

/* A matrix in shared memory with 128-byte swizzled rows, in groups of eight. */
inline u64 matrix_descriptor(u32 address, u32 group_bytes) {
    return (address & 0x3ffff) >> 4 | u64(1) << 16 | u64(group_bytes >> 4) << 32 | u64(1) << 62;
}

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_32                                                                                   \
    NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_64                                                                                   \
    NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"    \
             ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA(shape, operands, flag, last, ...)                                                    \
    asm volatile("{ .reg .pred add; setp.ne.b32 add, " flag ", 0;\n"                               \
                 "wgmma.mma_async.sync.aligned." shape " " operands ", add, 1, 1" last "; }"       \
                 : __VA_ARGS__                                                                     \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(int(add)))
#define WGMMA_OF_TYPE(columns, operands, flag, ...)                                                \
    if (is_same<T, bf16>) {                                                                        \
        WGMMA("m64n" columns "k16.f32.bf16.bf16", operands, flag, ", 0", __VA_ARGS__);             \
    } else if (is_same<T, f16>) {                                                                  \
        WGMMA("m64n" columns "k16.f32.f16.f16", operands, flag, ", 0", __VA_ARGS__);               \
    } else {                                                                                       \
        WGMMA("m64n" columns "k8.f32.tf32.tf32", operands, flag, "", __VA_ARGS__);                 \
    }

/* Starts sums = a . b, or adds that, for 64 rows and N columns across a warpgroup. A T of
 * f32 stands for TF32. */
template <int N, typename T>
inline void warpgroup_multiply(f32 *sums, const u32 (&a)[4], u64 b, bool add) {
    if constexpr (N == 32) {
        WGMMA_OF_TYPE("32", "{" NAMES_16 "}, {%16, %17, %18, %19}, %20", "%21", SUMS_16(0))
    } else if constexpr (N == 64) {
        WGMMA_OF_TYPE("64", "{" NAMES_32 "}, {%32, %33, %34, %35}, %36", "%37", SUMS_16(0),
                      SUMS_16(16))
    } else {
        WGMMA_OF_TYPE("128", "{" NAMES_64 "}, {%64, %65, %66, %67}, %68", "%69", SUMS_16(0),
                      SUMS_16(16), SUMS_16(32), SUMS_16(48))
    }
}
