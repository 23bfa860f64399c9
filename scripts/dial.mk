# The gateway's dialling half. It alone links the libraries for TLS, DNS and HTTP.

HTTP_LIBRARIES = -lnghttp2 -lz -lbrotlidec -lzstd

build/cordon-gateway-dial: $(call helper,dial)
	@echo "  linking $@"
	@$(CC) $(LINK) $(LDFLAGS) -o $@ $^ -lssl -lcrypto -lcares $(HTTP_LIBRARIES)

programs: build/cordon-gateway-dial

ALSO_TESTED += $(patsubst %,vmm/jailed/dial/%.c,base64 censor decoder destination hello http_body http_fields \
	http_head mask plan request response room secrets tape warc websocket)
TEST_LIBRARIES += $(HTTP_LIBRARIES)
