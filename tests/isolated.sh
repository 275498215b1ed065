#!/bin/sh
# Run a command with loopback as its only network, so that no test reaches a server of the user's.
exec bwrap --dev-bind / / --unshare-net --die-with-parent \
    --unsetenv OLLAMA_HOST --setenv DO_NOT_TRACK 1 "$@"
