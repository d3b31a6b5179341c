#pragma once

#include <stdexcept>

namespace classica {

// The caller's data or options are wrong. The message names the cause and the remedy.
struct InvalidInput : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// Thrown by Context::checkpoint() once the call has been cancelled.
struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("the call was cancelled") {}
};

inline void require(bool condition, const char* message) {
  if (!condition) throw InvalidInput(message);
}

}  // namespace classica
