# `cordon audit`

build/objects/vmm/report/page.o build/sanitized/vmm/report/page.o: vmm/report/page.css

ALSO_TESTED += $(call sources,vmm/report)
