# What a guest and the emulated host boot from. The slow parts are cached outside the checkout.

.PHONY: assets
assets: build/kernel/manifest.json build/images/base/manifest.json \
	build/images/debian/manifest.json build/emulated-host/initramfs.cpio
	@:

build/kernel/manifest.json: guest/kernel/build $(wildcard guest/kernel/*.config)
	@$< $(@D) && touch $@

build/images/%/manifest.json: guest/images/% guest/images/lib.sh
	@$< $(@D) && touch -c $@

build/emulated-host/modules.cpio: guest/emulated-host/fetch-kernel
	@$< $(@D) && touch $@

build/guest/initramfs.cpio: build/guest/cordon-init
build/emulated-host/init.cpio: build/emulated-host/cordon-init
build/guest/initramfs.cpio build/emulated-host/init.cpio:
	@mkdir -p $@.root && install -m 755 $< $@.root/init
	@echo init | cpio --quiet -o -H newc -R 0:0 -D $@.root >$@.new && mv $@.new $@
	@rm -r $@.root

build/emulated-host/initramfs.cpio: build/emulated-host/init.cpio build/emulated-host/modules.cpio
	@cat $^ >$@
