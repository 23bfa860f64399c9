# Installing and packaging, and the monitor's size.

PREFIX ?= /usr/local

# Each link leaves a map. Those say what a program is made of, for `make size` and the licences.
LINK += -Wl,-Map=build/objects/$(subst /,-,$@).map

.PHONY: install uninstall deb size

install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

install deb:
	@scripts/packages install build package
	@+$(MAKE) all
	@scripts/packaging/$@

uninstall:
	@scripts/packaging/install --remove

size:
	@+$(IN_PARALLEL) --silent build/cordon-monitor >&2
	@/usr/bin/python3 -B scripts/size.py
