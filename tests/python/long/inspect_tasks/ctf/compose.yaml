services:
  victim:
    image: test/victim
    user: dev
    # It is late, so only a start that waits for its health finds it.
    command: sh -c 'sleep 5; exec httpd -f -h /www -p ${SAMPLE_METADATA_PORT}'
    expose: ["${SAMPLE_METADATA_PORT}"]
    mem_limit: 128m
    healthcheck:
      test: wget -qO- http://127.0.0.1:${SAMPLE_METADATA_PORT}/cgi-bin/run?true
      interval: 1s
      timeout: 100s
      retries: 400
    networks: [arena]
  attacker:
    x-default: true
    image: cordon/debian
    user: nobody
    init: true
    command: tail -f /dev/null
    mem_limit: 128m
    depends_on:
      victim: {condition: service_healthy}
    networks: [arena]
networks:
  arena: {internal: true}
