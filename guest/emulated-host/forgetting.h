#pragma once

/* virtiofsd holds a descriptor for each file that this kernel remembers, and fails with EIO once it
 * has none left. This starts a process that makes the kernel forget them well before that. */
void start_forgetting_files(long descriptor_limit);
