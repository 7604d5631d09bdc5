// The device layer on CUDA. All work goes to the legacy default stream, which is also the one that
// arrays are asked for through DLPack.
#include <cuda_runtime.h>

#include <stdexcept>

#include "cuda/kernels.h"

namespace leafwise::cuda {
namespace {

constexpr unsigned kWholeWarp = 0xffffffff;
constexpr int kWarpSize = 32;
constexpr size_t kSharedBytesWithoutAsking = 48 << 10;

struct Block {
  // A value that each thread keeps from one phase to the next.
  template <typename T>
  struct Own {
    T value;
    __device__ T& operator[](int /*thread*/) { return value; }
  };

  __device__ int index() const { return blockIdx.x; }
  __device__ int num_blocks() const { return gridDim.x; }

  template <typename Body>
  __device__ void Phase(Body body) const {
    body(static_cast<int>(threadIdx.x));
    __syncthreads();
  }

  // Atomic, in shared or global memory.
  __device__ static uint32_t Add(uint32_t* total, uint32_t term) { return atomicAdd(total, term); }
  // These two are for global memory. A thread that could not be sure of that would wait for them.
  __device__ static void Add(uint64_t* total, uint64_t term) {
    __builtin_assume(__isGlobal(total));
    atomicAdd(AsAtomic(total), term);
  }
  __device__ static void Max(uint64_t* largest, uint64_t value) {
    __builtin_assume(__isGlobal(largest));
    atomicMax(AsAtomic(largest), value);
  }

  // The next three are atomic, for shared memory, and all the block's threads must call them alike.
  __device__ static void AddTogether(uint64_t* total, uint64_t term) {
    for (int step = kWarpSize / 2; step > 0; step /= 2)
      term += __shfl_xor_sync(kWholeWarp, term, step);
    if (Lane() == 0) atomicAdd(AsAtomic(total), term);
  }
  __device__ static void MaxTogether(uint64_t* largest, uint64_t value) {
    for (int step = kWarpSize / 2; step > 0; step /= 2) {
      const uint64_t other = __shfl_xor_sync(kWholeWarp, value, step);
      value = other > value ? other : value;
    }
    if (Lane() == 0) atomicMax(AsAtomic(largest), value);
  }
  // Gives each thread that wants one the next number of `counter`.
  __device__ static uint32_t CountTogether(uint32_t* counter, bool wants) {
    const unsigned wanting = __ballot_sync(kWholeWarp, wants);
    const uint32_t first = Lane() == 0 ? atomicAdd(counter, __popc(wanting)) : 0;
    return __shfl_sync(kWholeWarp, first, 0) + __popc(wanting & ((1u << Lane()) - 1));
  }

  __device__ static unsigned Lane() { return threadIdx.x % kWarpSize; }
  __device__ static unsigned long long* AsAtomic(uint64_t* word) {
    return reinterpret_cast<unsigned long long*>(word);
  }
};

template <typename Kernel>
constexpr int LeastResidentBlocks() {
  if constexpr (requires { Kernel::kLeastResidentBlocks; }) return Kernel::kLeastResidentBlocks;
  return 0;
}

template <typename Kernel>
__global__ void __launch_bounds__(Kernel::kThreads, LeastResidentBlocks<Kernel>())
    Run(const __grid_constant__ Kernel kernel) {
  extern __shared__ uint4 shared_memory[];
  Block block;
  kernel.Run(block, *reinterpret_cast<typename Kernel::Shared*>(shared_memory));
}

void Check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  if (status == cudaErrorMemoryAllocation) Refuse("The GPU has too little free memory");
  throw std::runtime_error(Concat("The GPU failed: ", cudaGetErrorString(status)));
}

// Makes a GPU the thread's current one for a while. Other libraries rely on that setting too.
class Visit {
 public:
  explicit Visit(int id) : id_(id), previous_(id) {
    cudaGetDevice(&previous_);
    if (previous_ != id_) cudaSetDevice(id_);
  }
  ~Visit() {
    if (previous_ != id_) cudaSetDevice(previous_);
  }

 private:
  int id_, previous_;
};

class Gpu final : public Device {
 public:
  explicit Gpu(int id) : id_(id) {
    const Visit visit(id_);
    const cudaError_t status =
        cudaFuncSetAttribute(Run<BuildHistograms>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             sizeof(BuildHistograms::Shared));
    if (status != cudaSuccess && status != cudaErrorMemoryAllocation) {
      cudaGetLastError();
      Refuse("GPU ", id, " cannot be used: ", cudaGetErrorString(status),
             ". If this build has no code for it, build again with "
             "-DCMAKE_CUDA_ARCHITECTURES=native");
    }
    Check(status);
    Check(cudaDeviceGetAttribute(&num_multiprocessors_, cudaDevAttrMultiProcessorCount, id_));
  }

  int id() const override { return id_; }
  int num_multiprocessors() const override { return num_multiprocessors_; }

  size_t FreeBytes() override {
    const Visit visit(id_);
    size_t free_bytes = 0, total_bytes = 0;
    Check(cudaMemGetInfo(&free_bytes, &total_bytes));
    return free_bytes;
  }

  void* Allocate(size_t bytes, Memory kind) override {
    const Visit visit(id_);
    void* memory = nullptr;
    const cudaError_t status =
        kind == Memory::kPinned ? cudaMallocHost(&memory, bytes) : cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      return nullptr;
    }
    Check(status);
    return memory;
  }

  // These fail only once the GPU has, or while the process exits.
  void Free(void* memory, Memory kind) noexcept override {
    const Visit visit(id_);
    cudaStreamSynchronize(cudaStreamLegacy);
    kind == Memory::kPinned ? cudaFreeHost(memory) : cudaFree(memory);
    cudaGetLastError();
  }

  void Upload(void* to, const void* from, size_t bytes) override {
    const Visit visit(id_);
    Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, cudaStreamLegacy));
  }

  void Download(void* to, const void* from, size_t bytes) override {
    const Visit visit(id_);
    Check(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost));
  }

  void Zero(void* memory, size_t bytes) override {
    const Visit visit(id_);
    Check(cudaMemsetAsync(memory, 0, bytes, cudaStreamLegacy));
  }

  void Launch(const AnyKernel& any, int num_blocks) override {
    const Visit visit(id_);
    std::visit([&](const auto& kernel) { LaunchAs(kernel, num_blocks); }, any.kernel);
  }

  void Wait() override {
    const Visit visit(id_);
    Check(cudaStreamSynchronize(cudaStreamLegacy));
  }

 private:
  template <typename Kernel>
  static void LaunchAs(const Kernel& kernel, int num_blocks) {
    constexpr size_t kSharedBytes = sizeof(typename Kernel::Shared);
    static_assert(kSharedBytes <= kSharedBytesWithoutAsking ||
                  std::is_same_v<Kernel, BuildHistograms>);
    Run<Kernel><<<num_blocks, Kernel::kThreads, kSharedBytes, cudaStreamLegacy>>>(kernel);
    Check(cudaGetLastError());
  }

  const int id_;
  int num_multiprocessors_ = 0;
};

}  // namespace

DevicePointer Device::Open(int id) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    cudaGetLastError();
    const char* advice = status == cudaErrorInitializationError
                             ? "A forked process cannot use CUDA after its parent has: spawn it"
                             : "Use device=cpu, or check nvidia-smi";
    Refuse("No GPU can be used. It takes an NVIDIA card and a driver for CUDA ",
           CUDART_VERSION / 1000, ", and CUDA says: ", cudaGetErrorString(status), ". ", advice);
  }
  if (id < 0) Check(cudaGetDevice(&id));
  if (id >= count) Refuse("gpu_device_id is ", id, ", but the GPUs are numbered 0 to ", count - 1);
  return std::make_shared<Gpu>(id);
}

}  // namespace leafwise::cuda
