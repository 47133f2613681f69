// The PTX instructions that the dense kernels use, as functions. Shared memory is named by its
// 32-bit address.

extern __shared__ __align__(1024) uchar shared_memory[];

TENON_FUNCTION uint shared_address(const void* pointer) {
  return (uint)__cvta_generic_to_shared(pointer);
}

// Two floats, rounded into one word with the first in its low half.
TENON_FUNCTION uint pack_f16(float low, float high) {
  uint word;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
#else
  word = tenon_to_half(low) | (uint)tenon_to_half(high) << 16;
#endif
  return word;
}

TENON_FUNCTION uint pack_bf16(float low, float high) {
  uint word;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
#else
  word = tenon_to_bfloat(low) | (uint)tenon_to_bfloat(high) << 16;
#endif
  return word;
}

// e to the x, to about six digits.
TENON_FUNCTION float quick_exp(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504f));
  return power;
}

TENON_FUNCTION float quick_reciprocal(float x) {
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(x));
  return reciprocal;
}

TENON_FUNCTION void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// ---- Capability 8.0 -----------------------------------------------------------------------------

// Starts to fill 16 bytes: with `bytes` from the source, and then zeros.
template <bool through_l1 = false>
TENON_FUNCTION void copy_async(uint target, const void* source, int bytes) {
  if constexpr (through_l1) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source),
                 "r"(bytes)
                 : "memory");
  } else {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source),
                 "r"(bytes)
                 : "memory");
  }
}

TENON_FUNCTION void commit_copies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits for this thread's copies, except for its latest `pending` commits.
template <int pending>
TENON_FUNCTION void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

// Four 8 x 8 matrices, of which lane i points at row i % 8 of matrix i / 8.
template <bool transposes = false>
TENON_FUNCTION void load_matrices(uint (&words)[4], uint row) {
  if constexpr (transposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(row)
                 : "memory");
  }
}

// PTX spells the 16-bit floats as the prelude's tags do.
#define QUOTE_TOKEN(token) #token
#define FACTOR_TYPES(t) "." QUOTE_TOKEN(t) "." QUOTE_TOKEN(t)

// A warp adds a 16 x 16 by 16 x 8 product of T.
TENON_FUNCTION void multiply_in_warp(float (&sums)[4], const uint (&a)[4], uint b0, uint b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32" FACTOR_TYPES(T) ".f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// ---- Capability 9.0 -----------------------------------------------------------------------------

#ifdef WGMMA_SHAPE
// Lets the tensor cores see what this thread has put in shared memory.
TENON_FUNCTION void publish_to_tensor_cores() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// The descriptor of a matrix whose rows are 128 swizzled bytes, with 1,024 bytes to eight rows.
TENON_FUNCTION ulong describe_matrix(uint address) {
  return (address & 0x3FFFF) >> 4 | 1ul << 16 | 64ul << 32 | 1ul << 62;
}

// Four warps start to add a product of 64 rows by `count` * 2 columns, 64 deep. The host writes
// the WGMMA macros, since the instruction names each sum.
template <int count>
TENON_FUNCTION void start_product(float (&sums)[count], uint a, uint b) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int part = 0; part < 4; ++part) {
    asm volatile("wgmma.mma_async.sync.aligned." WGMMA_SHAPE
                 ".f32" FACTOR_TYPES(T) " " WGMMA_REGISTERS ", 1, 1, 1, 0, 0;"
                 : WGMMA_SUMS(sums)
                 : "l"(describe_matrix(a) + 2 * part), "l"(describe_matrix(b) + 2 * part));
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for these warps' products, except for the latest `pending`.
template <int pending>
TENON_FUNCTION void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

// Waits for all of them, and keeps the compiler from reading a sum any sooner.
template <int count>
TENON_FUNCTION void finish_products(float (&sums)[count]) {
  await_products<0>();
  asm volatile("" : WGMMA_SUMS(sums)::"memory");
}

// A mailbox is 8 bytes that count what other blocks of the cluster have sent to this one.
TENON_FUNCTION void open_mailbox(uint mailbox, int expected_bytes) {
  asm volatile(
      "mbarrier.init.shared::cta.b64 [%0], 1;\n"
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;\n"
      "fence.mbarrier_init.release.cluster;" ::"r"(mailbox),
      "r"(expected_bytes)
      : "memory");
}

TENON_FUNCTION void arrive_in_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

TENON_FUNCTION void await_cluster() {
  asm volatile("barrier.cluster.wait;" ::: "memory");
}

// The same place in another block of the cluster.
TENON_FUNCTION uint address_in_block(uint address, int block) {
  uint remote;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(block));
  return remote;
}

// Both addresses come from address_in_block.
TENON_FUNCTION void send(uint target, float4 values, uint mailbox) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 "
      "[%0], {%1, %2, %3, %4}, [%5];" ::"r"(target),
      "f"(values.x), "f"(values.y), "f"(values.z), "f"(values.w), "r"(mailbox)
      : "memory");
}

TENON_FUNCTION void await_mail(uint mailbox) {
  for (uint is_complete = 0; is_complete == 0;) {
    asm volatile(
        "{ .reg .pred done;\n"
        "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%1], 0;\n"
        "selp.u32 %0, 1, 0, done; }"
        : "=r"(is_complete)
        : "r"(mailbox)
        : "memory");
  }
}
#endif
