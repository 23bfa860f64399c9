# The image for installer.yaml. Put the tarball from `make dist` beside this file first.
FROM busybox
ADD cordon-*.tar.gz /release/
COPY install /install
ENTRYPOINT ["/install"]
