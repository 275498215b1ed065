#!/bin/sh
# Install the rivals into the folder $1 (2.5 GB). They need Python 3.12 and Node.js 22 or later,
# which come from conda-forge.
set -eu
into=$1
[ ! -e "$into/installed" ] || exit 0
command -v micromamba >/dev/null || { echo "the rivals' runtimes need micromamba" >&2; exit 1; }
micromamba create -y -q -p "$into/node" -c conda-forge 'nodejs>=24' python=3.12 uv
PATH=$into/node/bin:$PATH
export UV_NATIVE_TLS=1
rival() {
    name=$1
    shift
    uv venv -q --clear -p "$into/node/bin/python" "$into/$name"
    uv pip install -q --compile-bytecode -p "$into/$name" "$@"
}
rival inspect inspect-ai==0.3.299 openai
rival harbor harbor==0.26.0
rival litellm 'litellm[proxy]==1.108.22'
npm install --prefix "$into/promptfoo" --ignore-scripts --loglevel=error promptfoo@0.126.0
touch "$into/installed"
