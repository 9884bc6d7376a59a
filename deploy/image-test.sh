#!/bin/sh
# Builds the CPU image and a Bento's with buildah, which needs no Docker engine, runs them, and calls their routes.
# Run it as root. With no BASE image given, it makes one that trusts what this machine trusts, from debootstrap's Debian
# and conda-forge's Python.
set -eu
cd "$(dirname "$0")/.."
scratch="$(mktemp -d)"
port="${PORT:-3999}"
export BUILDAH_ISOLATION=chroot CONTAINERS_STORAGE_CONF="$scratch/storage.conf" BENTOML_HOME="$scratch/bentoml"
printf '[storage]\ndriver = "vfs"\ngraphroot = "%s/storage"\nrunroot = "%s/run"\n' "$scratch" "$scratch" > "$CONTAINERS_STORAGE_CONF"
trap 'if [ -n "${server:-}" ]; then kill "$server" || true; wait; fi; rm -rf "$scratch"' EXIT

if [ -z "${BASE:-}" ]; then
    debootstrap --variant=minbase --include=ca-certificates bookworm "$scratch/debian" ${MIRROR:-} >/dev/null
    micromamba create -qy -p "$scratch/python" --relocate-prefix /usr/local -c conda-forge "python=$(cat .python-version)" pip
    # As in the official slim image: no symbols, bytecode, Tk or linker, and one copy of the interpreter.
    strip "$scratch/python/bin/python$(cat .python-version)" "$scratch"/python/lib/python3.*/lib-dynload/*.so
    find "$scratch/python" \( -name __pycache__ -o -name 'libpython*' -o -name '*.a' -o -name '*-ld' \
        -o -name '*tcl8*' -o -name '*tk8*' \) -prune -exec rm -r {} +
    cp -a "$scratch"/python/bin "$scratch"/python/lib "$scratch/debian/usr/local"
    rm -rf "$scratch"/debian/var/cache/apt/archives/*.deb "$scratch"/debian/var/lib/apt/lists/* \
        "$scratch"/debian/usr/share/doc "$scratch"/debian/usr/share/locale "$scratch"/debian/usr/share/man
    cp /etc/ssl/certs/ca-certificates.crt "$scratch/debian/etc/ssl/trusted.crt"
    empty="$(buildah from scratch)"
    buildah add --quiet "$empty" "$scratch/debian" /
    buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin \
        --env SSL_CERT_FILE=/etc/ssl/trusted.crt --env PIP_CERT=/etc/ssl/trusted.crt "$empty"
    buildah commit --quiet "$empty" base
    BASE=localhost/base
fi
buildah build --format docker --build-arg "BASE=$BASE" --target cpu --tag ranvier .

container="$(buildah from localhost/ranvier)"
megabytes="$(du --summarize --apparent-size --block-size=1MB "$(buildah mount "$container")" | cut -f1)"
echo "size: $megabytes MB"
test "$megabytes" -lt 600
test "$(buildah run "$container" -- id -u)" != 0

inside="buildah run --env RANVIER_PORT=$port --env RANVIER_HOST=127.0.0.1 $container --"
$inside ranvier serve &
server=$!
url="http://127.0.0.1:$port"
curl --silent --fail --retry 60 --retry-delay 1 --retry-connrefused "$url/readyz"
$inside python /opt/healthcheck.py
curl --silent --fail --data-binary @docs/seven.png "$url/v1/digits/classify" | grep '"digit":7'
curl --silent --fail --data-binary @docs/seven.png "$url/v1/digits/reconstruct" | grep -o '"anomalous":false'
curl --silent --fail --data-binary @docs/seven.png "$url/v1/digits/read" | grep -o '"text":"7"'
python -c "import PIL.Image, sys; PIL.Image.open('docs/seven.png').convert('L').save(sys.argv[1])" "$scratch/seven.pdf"
curl --silent --fail --data-binary "@$scratch/seven.pdf" "$url/v1/digits/read" | grep -o '"text":"7"'
curl --silent --fail --data 'Dogs bark' "$url/v1/text/tag" | grep '"tag":"NOUN"'
curl --silent --fail --data 'Le chat dort.' "$url/v1/text/translate" | grep cat
curl --silent --fail "$url/" | grep '<title>'
echo "the image serves"
kill "$server" && server=
wait
BUILDAH_CONTAINER="$container" pytest --quiet tests/test_docs.py -k walk_through

ranvier bento exported_models/digits-mlp --name own
bentoml containerize own:latest --backend buildah --image-tag own --opt "from=$BASE"
container="$(buildah from localhost/own)"
buildah run "$container" -- env/docker/entrypoint.sh serve --host 127.0.0.1 --port "$port" &
server=$!
curl --silent --fail --retry 60 --retry-delay 1 --retry-connrefused "$url/readyz"
curl --silent --fail --data-binary @docs/seven.png "$url/v1/digits/classify" | grep '"model":"digits-mlp".*"digit":7'
echo "the Bento's image serves"
