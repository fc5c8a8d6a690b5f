# Builds a root folder from this machine's programs, and packs it as an image.
# shellcheck shell=bash

# copy_libraries ROOT PROGRAM
copy_libraries() {
  local library folder
  for folder in bin lib lib64; do
    mkdir -p "$1/usr/$folder"
    ln -sfn "usr/$folder" "$1/$folder"
  done
  for library in $(ldd "$2" 2>/dev/null | grep -oE '(^|\s)/\S+'); do install -D -m 755 "$library" "$1$library"; done
}

# copy_programs ROOT NAME...
copy_programs() {
  local name program
  for name in "${@:2}"; do
    program=$(PATH=/usr/bin:/bin type -P "$name")
    copy_libraries "$1" "$program"
    install -m 755 "$program" "$1/usr/bin/$name"
  done
}

# Moves a file among the blobs, and prints the fields that describe it: add_blob LAYOUT FILE MEDIA_TYPE
add_blob() {
  local digest
  digest=$(sha256sum <"$2" | cut -d' ' -f1)
  printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s' "$3" "$digest" "$(stat -c %s "$2")"
  mv "$2" "$1/blobs/sha256/$digest"
}

digest_in() { grep -oE '[0-9a-f]{64}' <<<"$1"; }

pack_folder() { tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u+w,go+rX,go-w -C "$1" -cf "$2" .; }

# Prints the image's digest: pack_image ROOT NAME:TAG ENTRYPOINT_AS_JSON ARCHIVE [MORE_CONFIG_AS_JSON]
pack_image() {
  local layout layer config manifest architecture
  layout=$(mktemp -d)
  mkdir -p "$layout/blobs/sha256"
  architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  pack_folder "$1" "$layout/next"
  layer=$(add_blob "$layout" "$layout/next" layer.v1.tar)
  printf '{"architecture":"%s","os":"linux","config":{"User":"65532:65532","Env":["PATH=/usr/bin"],"Entrypoint":%s%s},
"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' "$architecture" "$3" "${5:+,$5}" "$(digest_in "$layer")" >"$layout/next"
  config=$(add_blob "$layout" "$layout/next" config.v1+json)
  printf '{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":{%s},"layers":[{%s}]}' \
    "$config" "$layer" >"$layout/next"
  manifest=$(add_blob "$layout" "$layout/next" manifest.v1+json)
  printf '{"schemaVersion":2,"manifests":[{%s,"annotations":{"io.containerd.image.name":"%s",
"org.opencontainers.image.ref.name":"%s"}}]}' "$manifest" "$2" "$2" >"$layout/index.json"
  echo '{"imageLayoutVersion":"1.0.0"}' >"$layout/oci-layout"
  # Docker before 25 reads only this.
  printf '[{"Config":"blobs/sha256/%s","RepoTags":["%s"],"Layers":["blobs/sha256/%s"]}]' \
    "$(digest_in "$config")" "$2" "$(digest_in "$layer")" >"$layout/manifest.json"
  pack_folder "$layout" "$4.$$"
  mv "$4.$$" "$4"  # Another suite may be reading it.
  rm -rf "$layout"
  echo "$4: $2@sha256:$(digest_in "$manifest")"
}
