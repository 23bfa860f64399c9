/* How a fresh guest tells what another sandbox changed.
 *
 *   cordon-step compare list|patch|tar start|disk [/INPUT]... [!/CANARY]...
 *
 * The guest has that sandbox's disks after its own three: the image, the writable disk, the inputs
 * if any path is given, and with `disk` the earlier writable disk to compare with. The program
 * prints a line of JSON for each change on stderr, and the patch or the tar stream on stdout.
 *
 *   cordon-step apply
 *
 * This makes the changes that a tar stream on stdin has, in the guest's own root. */
#pragma once

#define FIRST_EXAMINED_DISK 'd'

enum { EXAMINED_DISKS_MAX = 4 };
