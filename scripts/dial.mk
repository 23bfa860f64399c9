# The gateway's dialling half. It alone links the libraries for TLS, DNS and HTTP.

build/cordon-gateway-dial: $(call objects,$(call sources,vmm/gateway/dial)) \
	$(call archives,policy jail base)
	@echo "  linking $@"
	@$(CC) $(LINK) $(LDFLAGS) -o $@ $^ -lssl -lcrypto -lcares -lhttp_parser

programs: build/cordon-gateway-dial

ALSO_TESTED += $(patsubst %,vmm/gateway/dial/%.c,base64 destination hello http_body http_fields \
	http_head mask plan request response secrets)
TEST_LIBRARIES += -lhttp_parser
