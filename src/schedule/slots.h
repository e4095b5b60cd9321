// A kernel numbers its own arguments. Passes that move expressions between kernels need names that all of them share.
#pragma once

#include "schedule/schedule.h"

namespace mind::schedule {

/// The body with an array's id as each Buffer's slot, and with the request's Numbers and Symbols.
uop::UOp opened(const Kernel& kernel);

/// The inverse: gives the kernel this body, with slots of its own.
void close(Kernel& kernel, const uop::UOp& body);

/// Of a Load or a Store in an opened body.
int array_accessed(const uop::UOp& access);

std::vector<int> arrays_written(const Kernel& kernel);

}  // namespace mind::schedule
