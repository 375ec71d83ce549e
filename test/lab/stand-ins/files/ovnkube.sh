#!/bin/sh
exec node /usr/libexec/lab/ovnkube.mjs "$@"
