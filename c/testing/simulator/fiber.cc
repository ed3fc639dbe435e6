#include "c/testing/simulator/fiber.h"

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <new>

// Both push the registers that a call must preserve, and store the stack pointer in `*save`.
extern "C" {
// Goes on where `*load` was stored.
void BacktapeSwitchStack(void** save, void** load);
// Calls `function` on the stack that ends at `top`, and then goes on where `*save` was last stored.
void BacktapeCallOnStack(void** save, void* top, void (*function)());
}

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .macro backtape_save
    .irp name, rbp, rbx, r12, r13, r14, r15
      push %\name
    .endr
    mov %rsp, (%rdi)
  .endm
BacktapeCallOnStack:
  backtape_save
  mov %rdi, %rbx
  mov %rsi, %rsp
  call *%rdx
  mov %rbx, %rsi
  jmp 1f
BacktapeSwitchStack:
  backtape_save
1:
  mov (%rsi), %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
    pop %\name
  .endr
  ret
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .balign 4
  .macro backtape_each move
    \move x19, x20, [sp, 0];   \move x21, x22, [sp, 16];  \move x23, x24, [sp, 32]
    \move x25, x26, [sp, 48];  \move x27, x28, [sp, 64];  \move x29, x30, [sp, 80]
    \move d8, d9, [sp, 96];    \move d10, d11, [sp, 112]; \move d12, d13, [sp, 128]
    \move d14, d15, [sp, 144]
  .endm
  .macro backtape_save
    sub sp, sp, 160
    backtape_each stp
    mov x9, sp
    str x9, [x0]
  .endm
BacktapeCallOnStack:
  backtape_save
  mov x19, x0
  mov sp, x1
  blr x2
  mov x1, x19
  b 1f
BacktapeSwitchStack:
  backtape_save
1:
  ldr x9, [x1]
  mov sp, x9
  backtape_each ldp
  add sp, sp, 160
  ret
  .popsection
)");
#else
#error "the simulated GPU has no fibers for this processor"
#endif

namespace backtape::internal::simulator {
namespace {

// The guard is a whole number of pages of any size.
constexpr size_t kStackGuardBytes = size_t{64} << 10;
constexpr size_t kStackBytes = 5 * kStackGuardBytes;

std::byte* MapStack() {
  void* memory =
      mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  mprotect(memory, kStackGuardBytes, PROT_NONE);
  return static_cast<std::byte*>(memory);
}

}  // namespace

Fiber::Fiber() : memory_(MapStack()) {}

Fiber::~Fiber() { munmap(memory_, kStackBytes); }

void Fiber::Start(void (*function)()) {
  // The tops are staggered, or they would all fall in the same few sets of the cache.
  const size_t stagger = reinterpret_cast<uintptr_t>(memory_) / kStackBytes % 64 * 320;
  BacktapeCallOnStack(&caller_, memory_ + kStackBytes - stagger, function);
}

void Fiber::Resume() { BacktapeSwitchStack(&caller_, &own_); }

void Fiber::Suspend() { BacktapeSwitchStack(&own_, &caller_); }

}  // namespace backtape::internal::simulator
