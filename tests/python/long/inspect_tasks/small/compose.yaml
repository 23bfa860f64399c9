services:
  default:
    image: cordon/base
    mem_limit: 128m
    network_mode: none
