# Installing and packaging, and the sizes of the monitor and the supervisor.

PREFIX ?= /usr/local

# Each link leaves a map. Those say what a program is made of, for `make size` and the licences.
LINK += -Wl,-Map=build/objects/$(subst /,-,$@).map

.PHONY: install uninstall deb dist size

build/conformance build/allow-namespaces: build/%: scripts/%
	@install -D $< $@

programs: build/conformance build/allow-namespaces

dist:
	@scripts/packages install build package dist
	@+$(MAKE) all
	@scripts/packaging/dist

install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

install deb:
	@scripts/packages install build package
	@+$(MAKE) all
	@scripts/packaging/$@

uninstall:
	@scripts/packaging/install --remove

size:
	@+$(IN_PARALLEL) --silent build/cordon-monitor build/cordon-supervisor >&2
	@/usr/bin/python3 -B scripts/size.py
