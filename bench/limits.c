// Measures what this machine can do on one thread or several: fused multiply-adds, and traffic to main memory.
// bench/cpu.py builds it with -O2 -march=native -fopenmp.
#include <omp.h>
#include <stdlib.h>

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64 };
#elif defined(__AVX__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

enum { CHAINS = 12, STEPS = 1 << 22, STREAMS = 4 };

typedef float Vector __attribute__((vector_size(VECTOR_BYTES)));

static volatile float opaque = 0.5F;

// In floating-point operations a second.
double fma_rate(int threads) {
    double start = omp_get_wtime();
#pragma omp parallel num_threads(threads)
    {
        Vector chains[CHAINS], factor = opaque - (Vector){0};
        for (int i = 0; i < CHAINS; i++)
            chains[i] = factor * (float)i;
        for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
            for (int i = 0; i < CHAINS; i++)
                chains[i] = chains[i] * factor + factor;
        }
        for (int i = 1; i < CHAINS; i++)
            chains[0] += chains[i];
        opaque = chains[0][0] > 0 ? 0.5F : 0.25F;
    }
    return 2.0 * VECTOR_BYTES / sizeof(float) * CHAINS * STEPS * threads / (omp_get_wtime() - start);
}

// In bytes a second, read and written, while scaling an array in place. It is aligned, and larger than the caches.
double memory_rate(int threads, Vector *array, long bytes) {
    long length = bytes / VECTOR_BYTES / STREAMS;
    float factor = 2 * opaque;
    double start = omp_get_wtime();
#pragma omp parallel for num_threads(threads)
    for (long i = 0; i < length; i++)
        for (long stream = 0; stream < STREAMS; stream++)
            array[stream * length + i] *= factor;
    return 2.0 * (double)bytes / (omp_get_wtime() - start);
}
