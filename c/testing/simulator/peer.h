// Another library that uses GPU:0 beside backtape, as PyTorch would, through the same stand-ins.
// It is in C, so that Python's ctypes can call it too. A stream is a number as in DLPack. A
// function that returns an int gives CUDA's error code.

#ifndef BACKTAPE_C_TESTING_SIMULATOR_PEER_H_
#define BACKTAPE_C_TESTING_SIMULATOR_PEER_H_

#include <cstddef>
#include <cstdint>

extern "C" {

intptr_t SimulatedPeerNewStream();
// Poisoned memory, which is never freed.
void* SimulatedPeerAllocate(size_t bytes);

// These queue a copy. An upload has read `from` when it returns, and a download waits for `stream`.
int SimulatedPeerUpload(void* to, const void* from, size_t bytes, intptr_t stream);
int SimulatedPeerCopy(void* to, const void* from, size_t bytes, intptr_t stream);
int SimulatedPeerDownload(void* to, const void* from, size_t bytes, intptr_t stream);

// Makes the work that is queued on `later` from here on wait for all that `earlier` has now.
int SimulatedPeerOrder(intptr_t earlier, intptr_t later);
// Queues a kernel that fails an assertion.
int SimulatedPeerFail(intptr_t stream);
int SimulatedPeerSynchronize(intptr_t stream);

}  // extern "C"

#endif  // BACKTAPE_C_TESTING_SIMULATOR_PEER_H_
