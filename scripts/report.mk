# `cordon audit`

build/objects/vmm/report/page.o: vmm/report/page.css
