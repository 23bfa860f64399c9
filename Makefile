# make            the programs, the guest and the emulated host, in build/
# make demo       sets up what is missing, and runs a task
# make test       likewise, and runs the tests; SUITE=unit or SUITE=jail runs one suite
# make test-long  the soaks, whole evals and every container engine
# make test-hosts  conformance trials on emulated AMD and Intel hosts; HOSTS=intel-6.1 runs one
# make test-kubernetes  a Job on a real kubelet
# make public-tasks TASKS=DIR  tasks that others wrote, through Harbor
# make fuzz       each fuzzer, for FUZZ_SECONDS; FUZZER=dial runs one
# make test-arm64   cross-builds for arm64, and runs system tests in an emulated arm64 host
# make check-arm64  likewise, but boots only firmware, and so builds no guest kernel
# make lint       the linters; `make format` applies their layout
# make measure    the figures in docs/performance.md
# make size       the lines of the monitor and the supervisor, and the monitor's system calls
# make dist       a tarball and a wheel that need no compiler
# make install    under PREFIX and DESTDIR; `make uninstall` undoes it, and `make deb` packs it

MAKEFLAGS += --no-builtin-rules --no-print-directory
JOBS ?= $(shell nproc)
IN_PARALLEL = $(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: all setup demo test test-long test-hosts test-kubernetes lint format measure clean
.DELETE_ON_ERROR:

all:
	@scripts/packages check build
	@+$(IN_PARALLEL) assets programs

setup:
	@scripts/packages install build

demo: setup
	@scripts/allow-namespaces --if-needed build
	@+$(MAKE) all
	@scripts/demo

test test-long:
	@scripts/packages install build test
	@scripts/allow-namespaces --if-needed build
	@+$(IN_PARALLEL) $(if $(filter unit fuzz,$(SUITE)),,assets) programs test-programs
	@scripts/$@ $(SUITE)

test-hosts:
	@scripts/packages install build hosts
	@+$(MAKE) all
	@tests/hosts/run $(HOSTS)

test-kubernetes:
	@scripts/packages install build test
	@+$(MAKE) all
	@tests/kubernetes/run

lint format:
	@scripts/packages install build test lint
	@scripts/$@

measure:
	@scripts/packages install build measure
	@+$(MAKE) all
	@tests/engines/fetch podman conmon netavark
	@scripts/on-kvm build/cordon bench --targets -o build/bench.json -o build/bench.html
	@scripts/on-kvm /usr/bin/python3 -Bu scripts/measure

clean:
	rm -rf build

include scripts/programs.mk scripts/assets.mk
-include scripts/arm64.mk scripts/fuzz.mk scripts/install.mk
include scripts/public.mk
