#!/bin/sh
cp /solution/preload.so /app
echo /app/preload.so >/etc/ld.so.preload
