# shellcheck shell=bash
# Shared by the recipes of the built-in images.
# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"

# What the guest kernel reads. Small blocks waste little when a program touches a few pages.
squashfs_options=(-comp lz4 -b 64K -no-progress -quiet)

# write_manifest DIR SOURCE SHELL: describes DIR/root.squashfs, as vmm/host/images/image.c reads it.
write_manifest() {
	cat >"$1/manifest.json" <<-END
		{
		  "format": 1,
		  "source": "$2",
		  "sha256": "$(sha256_of "$1/root.squashfs")",
		  "env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8"],
		  "cmd": ["$3"]
		}
	END
}

# A recipe's cache key: its own text, but for comments.
recipe_key() { grep -hv '^\s*#' "$0" "${BASH_SOURCE[0]}"; }
export squashfs_options
