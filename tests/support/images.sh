# The images of the Docker and Kubernetes suites.
# shellcheck shell=bash
source tools/oci.sh

# make_images FOLDER: postern.tar, and workload.tar with busybox, curl, git and Postern's probe.
make_images() {
  local root applet
  need busybox-static git jq
  tools/image >/dev/null
  cp build/postern.tar "$1/"
  root=$(mktemp -d)
  tools/image stage "$root"
  copy_programs "$root" busybox curl git
  for applet in $(busybox --list); do [[ -e $root/usr/bin/$applet ]] || ln -s busybox "$root/usr/bin/$applet"; done
  pack_image "$root" localhost/workload:1 '[]' "$1/workload.tar" '"Cmd":["sleep","9999"],"Volumes":{"/data":{}},
    "Healthcheck":{"Test":["CMD","touch","/tmp/healthcheck"],"Interval":100000000}' >/dev/null
  rm -rf "$root"
}
